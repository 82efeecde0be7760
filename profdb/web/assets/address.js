// The URL holds the view and its choices, as in `#run?run=night-09&layers.sort=-time_ps`.

function address() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { view, choices: Object.fromEntries(new URLSearchParams(query)) };
}

const chosen = (name) => address().choices[name];

function urlOf(view, choices = {}) {
  const query = String(new URLSearchParams(Object.entries(choices).filter(([, value]) => value != null && value !== "")));
  return `#${view}${query && "?"}${query}`;
}

// A step that Back undoes.
function go(view, choices) {
  if (urlOf(view, choices) === location.hash) show();
  else location.hash = urlOf(view, choices);
}

const goWith = (changes) => go(currentView(), { ...address().choices, ...changes });

// For a choice that is on the screen already, such as a table's order.
const remember = (changes) => history.replaceState(history.state, "", urlOf(currentView(), { ...address().choices, ...changes }));
