// Shows the view that the URL names.
//
// A view has a `title`, perhaps `controls()` for its heading, `load()` for its figures, and `draw(parent, figures, heading)`.
// Its `preview(parent)` is what to show while a server works those out. One that `isOnRequest` never loads by itself.

const VIEWS = { history: HISTORY, run: RUN, timeline: TIMELINE, comparison: COMPARISON, search: SEARCH, trend: TREND, sql: CONSOLE };
const WATCH_EVERY_MS = 3000;
const FOCUSABLE = "a, button, input, select, summary, textarea, [tabindex]";

const [main, heading, content, searchBox] = ["main", "#heading", "#content", "#search"].map((selector) => document.querySelector(selector));
// What the content was drawn from: the figures as text, and whether any of them failed.
let drawn = null;
let [showings, lastFocus, scrollTimer, typingTimer] = [0, null, null, null];

function currentView() {
  if (Object.hasOwn(VIEWS, address().view)) return address().view;
  return DATA.opens_with_comparison ? "comparison" : DATA.runs.length === 1 ? "run" : "history";
}

async function show() {
  const [showing, name] = [++showings, currentView()];
  const view = VIEWS[name];
  const isAnother = main.dataset.view !== name;
  clearTimeout(scrollTimer);
  main.dataset.view = name;
  main.ariaBusy = "true";
  content.classList.toggle("outdated", !isAnother);
  lastFocus = null;
  drawHeader();
  if (isAnother) scrollTo(0, 0);
  drawHeading(view);
  if (isAnother) redraw(content, () => IS_LIVE && (view.preview ?? sayWorking)(content));
  const drawing = await drawingOf(view);
  if (showing !== showings) return;
  drawContent(drawing);
  main.ariaBusy = null;
  content.classList.remove("outdated");
  if (lastFocus && document.activeElement === document.body) heading.firstChild.focus({ preventScroll: true });
  if (history.state) scrollTo(0, history.state.scrolled);
  else [...content.querySelectorAll("[data-at]")].find((each) => each.dataset.at === chosen("at"))?.scrollIntoView();
}

const sayWorking = (parent) => parent.append(aside("Working it out…"));

// A view's drawing adds its own controls to the heading's last element.
function drawHeading(view, found = element("span", { className: "found" })) {
  const controls = ((DATA.runs.length && view.controls?.()) || []).filter(Boolean);
  redraw(heading, () => heading.append(element("h2", { tabIndex: -1 }, view.title), ...controls, found));
}

async function drawingOf(view) {
  try {
    if (!DATA.runs.length) unavailable(DATA.without_runs);
    const figures = await view.load();
    const text = JSON.stringify(figures);
    return { text, hasFailed: text.includes('"failed":'), draw: () => view.draw(content, figures, heading.lastChild) };
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    return { text: error.message, hasFailed: true, draw: () => content.append(problem(error.message)) };
  }
}

function drawContent(drawing) {
  drawn = drawing;
  redraw(heading.lastChild, () => redraw(content, drawing.draw));
}

// The focus returns to the control of the same name, as soon as there is one again.
function redraw(parent, draw) {
  const nameOf = (control) => `${control.tagName} ${control.ariaLabel ?? control.textContent}`;
  const namesakes = (name) => [...main.querySelectorAll(FOCUSABLE)].filter((each) => nameOf(each) === name);
  const focused = document.activeElement;
  if (parent.contains(focused)) lastFocus = { name: nameOf(focused), place: namesakes(nameOf(focused)).indexOf(focused), caret: focused.selectionStart };
  parent.replaceChildren();
  draw();
  if (!lastFocus || document.activeElement !== document.body) return;
  const successor = namesakes(lastFocus.name)[lastFocus.place];
  successor?.focus({ preventScroll: true });
  if (lastFocus.caret != null) successor?.setSelectionRange(lastFocus.caret, lastFocus.caret);
}

function drawHeader() {
  const title = DATA.runs.length === 1 ? DATA.runs[0].run : counted(DATA.runs.length, "run");
  const subject = { run: chosen("run"), timeline: chosen("run"), comparison: chosen("base") && sidesTitle(chosenSides()), search: chosen("for") }[currentView()];
  document.querySelector("h1 span").textContent = shortened(title, 60);
  document.title = `${subject || title} · profdb`;
  for (const tab of document.querySelectorAll("nav a")) {
    // The two views of one run lead to each other.
    const [view, run] = [tab.hash.split("?")[0].slice(1), ["run", "timeline"].includes(currentView()) ? chosen("run") : null];
    if (view === "run") tab.href = urlOf(view, { run: runNamed(run)?.run });
    if (view === "timeline") tab.href = timelineUrl(run) ?? "#timeline";
    tab.ariaCurrent = view === currentView() ? "page" : null;
    tab.hidden = view === "timeline" ? !DATA.runs.some((each) => timelineUrl(each.run)) : DATA.runs.length === 1 && ["history", "comparison"].includes(view);
  }
  if (document.activeElement !== searchBox) searchBox.value = chosen("for") ?? "";
  document.getElementById("run-names")?.replaceChildren(...DATA.runs.map(({ run }) => element("option", { value: run })));
}

// The letters of one search are one step for Back.
function search() {
  clearTimeout(typingTimer);
  const choices = { for: searchBox.value.trim() };
  if (currentView() === "search") location.replace(urlOf("search", choices));
  else if (choices.for) go("search", choices);
}

// Someone is reading, so a view is drawn again only if what it shows has changed. What they type stays.
async function catchUp() {
  const hadRuns = DATA.runs.length > 0;
  const [hasChanged, view, showing] = [await caughtUp(), VIEWS[currentView()], showings];
  if (hasChanged) drawHeader();
  if (hasChanged && (!hadRuns || !heading.querySelector("form"))) drawHeading(view, heading.lastChild);
  if (!(hasChanged || drawn?.hasFailed) || (view.isOnRequest && hadRuns)) return;
  const drawing = await drawingOf(view);
  if (showing !== showings || drawing.text === drawn?.text) return;
  const scrolled = scrollY;
  drawContent(drawing);
  requestAnimationFrame(() => scrollTo(0, scrolled));
}

async function watch() {
  try {
    if (!document.hidden && !main.ariaBusy) await catchUp();
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
  } finally {
    setTimeout(watch, WATCH_EVERY_MS);
  }
}

// The browser would restore the place before the view is drawn.
history.scrollRestoration = "manual";
const keepPlace = () => main.ariaBusy || history.replaceState({ scrolled: scrollY }, "");
onscroll = () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(keepPlace, 100);
};
addEventListener("click", keepPlace, { capture: true });
// A link to where the page already is changes no URL.
onclick = (event) => {
  if (event.target.closest("a")?.hash !== location.hash) return;
  event.preventDefault();
  history.replaceState(null, "");
  show();
};
onhashchange = show;
onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  searchBox.select();
  searchBox.focus();
};
searchBox.oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(search, TYPING_PAUSE_MS);
};
searchBox.addEventListener("keydown", (event) => event.key === "Enter" && search());
show();
if (IS_LIVE) setTimeout(watch, WATCH_EVERY_MS);
