// Cards, links and menus. Names only ever become text nodes.

const TYPING_PAUSE_MS = 250;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const soft = (...texts) => element("span", { className: "soft" }, ...texts);
const cards = (parent) => parent.appendChild(element("div", { className: "cards" }));
const link = (text, view, choices) => element("a", { href: urlOf(view, choices) }, text);
const paragraph = (...texts) => element("p", {}, ...texts);
const aside = (...texts) => element("p", { className: "soft" }, ...texts);
const list = (items) => element("ul", {}, ...items.map((item) => element("li", {}, ...[item].flat())));
const action = (text, onclick) => element("button", { type: "button", className: "link", onclick }, text);
const problem = (message) => element("p", { className: "card problem", role: "alert" }, ...prose(message));
const quotedLine = (place, text) => place && element("p", { className: "quoted" }, soft(place), " ", text && element("code", {}, shortened(text, 300)));
const runLink = (run) => link(run, "run", { run });

// What stands between backticks is a command.
const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

function card(parent, title, hint, size = "", ...controls) {
  const tools = element("span", { className: "tools" }, ...controls);
  const head = element("div", { className: "card-head" }, element("h3", {}, title), hint && soft(hint), tools);
  const body = element("div", {});
  parent.append(element("div", { className: `card ${size}` }, head, body));
  return body;
}

function notice(parent, title, warns, ...content) {
  const className = `card finding ${warns ? "warns" : ""}`;
  return parent.appendChild(element("div", { className }, element("b", {}, title), ...content));
}

// `options` are pairs of a value and its text.
function menu(name, options, value, choose) {
  const select = element("select", { ariaLabel: name, onchange: () => choose(select.value) });
  return filled(select, options, value);
}

function filled(select, options, value) {
  select.replaceChildren(...options.map(([value, text]) => element("option", { value }, shortened(text, 90))));
  select.value = value;
  return select;
}

const runOptions = () => DATA.runs.map(({ run }) => [run, run]);

function field(title, name, value, placeholder) {
  const input = element("input", { name, value: value ?? "", placeholder, ariaLabel: title, spellcheck: false, autocapitalize: "off" });
  input.setAttribute("list", "run-names");
  return element("label", {}, soft(title), input);
}

// Its named controls become the choices of a view.
function form(view, ...controls) {
  const made = element("form", {}, ...controls);
  made.onsubmit = (event) => {
    event.preventDefault();
    go(view, Object.fromEntries(new FormData(made)));
  };
  return made;
}
