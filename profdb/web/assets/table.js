// Tables that sort. One that is too wide scrolls sideways, and only long texts wrap.

const LONG_TEXT = 24;
const MANY_ROWS = 15;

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
      const shown = column === "run" || column === "tags" ? text : shortened(text, 52);
      return element("td", { className: text.length > LONG_TEXT ? "long" : classes[at], title: text }, shown);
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
  parent.append(element("div", { className: rows.length > MANY_ROWS ? "scroll tall" : "scroll" }, element("table", {}, head, body)));
  return lines;
}
