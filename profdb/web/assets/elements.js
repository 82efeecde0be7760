// Sections, cards and menus. Names only ever become text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

const soft = (text) => element("span", { className: "soft" }, text);
const cards = (parent) => parent.appendChild(element("div", { className: "cards" }));

function card(parent, title, hint, size = "", control = null) {
  const head = element("div", { className: "card-head" }, element("h3", {}, title), hint && soft(hint), control);
  const body = element("div", {});
  parent.append(element("div", { className: `card ${size}` }, head, body));
  return body;
}

function notice(parent, title, text, warns) {
  const className = `card finding ${warns ? "warns" : ""}`;
  parent.append(element("div", { className }, element("b", {}, title), text));
}

function menu(name, texts, chosen, choose) {
  const options = texts.map((text) => element("option", {}, shortened(text, 90)));
  const select = element("select", { ariaLabel: name, onchange: () => choose(select.selectedIndex) }, ...options);
  select.selectedIndex = chosen;
  return select;
}

// Empties a section for a new drawing. Once that is made, the focus returns to the control of the same name.
function section(id, title, ...controls) {
  const found = document.getElementById(id);
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  if (found.contains(document.activeElement)) {
    const name = nameOf(document.activeElement);
    const successor = () => [...found.querySelectorAll("select, input, button, [tabindex]")].find((each) => nameOf(each) === name);
    queueMicrotask(() => successor()?.focus({ preventScroll: true }));
  }
  found.replaceChildren(element("div", { className: "heading" }, element("h2", {}, title), ...controls));
  return found;
}
