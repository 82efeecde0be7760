// Cards, tables and menus. Names only ever become text nodes.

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

function clear(parent) {
  parent.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  parent.replaceChildren();
}

function section(id, title, ...controls) {
  const found = document.getElementById(id);
  clear(found);
  found.append(element("div", { className: "heading" }, element("h2", {}, title), ...controls));
  return found;
}

function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]])));
}

// Returns each row with its element. A click on a heading sorts by it.
function table(parent, rows, wanted) {
  const columns = wanted.filter((column) => rows.some((row) => row[column] != null && row[column] !== ""));
  const className = (column) => (rows.some((row) => typeof row[column] === "number") ? "number" : "");
  const classes = columns.map(className);
  const lines = rows.map((row) => {
    const cells = columns.map((column, at) => {
      const text = cellText(column, row[column]);
      return element("td", { className: classes[at], title: text }, column === "run" || column === "tags" ? text : shortened(text, 52));
    });
    return { row, line: element("tr", {}, ...cells) };
  });
  const body = element("tbody", {}, ...lines.map(({ line }) => line));
  const headings = columns.map((column, at) => {
    const heading = element("th", { className: classes[at], tabIndex: 0 }, columnTitle(column));
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      headings.forEach((each) => (each.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = (a, b) => (classes[at] ? a - b : a.localeCompare(b, "en", { numeric: true }));
      lines.sort(({ row: { [column]: a } }, { row: { [column]: b } }) =>
        a == null || b == null ? (a == null) - (b == null) : sign * order(a, b),
      );
      body.append(...lines.map(({ line }) => line));
    };
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
    return heading;
  });
  const head = element("thead", {}, element("tr", {}, ...headings));
  parent.append(element("div", { className: "scroll" }, element("table", {}, head, body)));
  return lines;
}
