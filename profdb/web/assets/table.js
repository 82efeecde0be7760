// Tables that sort and filter. One that is too wide scrolls sideways, and only long texts wrap.
//
// The URL keeps a table's choices under its `id`. A text in a column of `beneath` stands under its row.
// `links` gives the URL of a row's cell, by column. `cut` says what is missing, if the rows are not all there are,
// and `all()` may fetch the others, for a filter or for the reader who has reached the end.
// `text(column, value)` gives a cell's text.

const LONG_TEXT = 24;
const MORE_ROWS = 200;

function table(parent, { id, title, rows, columns, beneath = [], links = {}, first = 10, cut, all, isMarked, asNamed, text: textOf = cellText }) {
  const isKnown = (column) => asNamed || rows.some((row) => row[column] != null && row[column] !== "");
  const shown = (columns ?? Object.keys(rows[0] ?? {})).filter((column) => !beneath.includes(column) && isKnown(column));
  const numeric = new Set(shown.filter((column) => rows.some((row) => typeof row[column] === "number")));
  let [order, find, room] = [chosen(`${id}.sort`), chosen(`${id}.find`) ?? "", Number(chosen(`${id}.rows`)) || first];

  const headings = shown.map((column) => {
    const button = element("button", { onclick: () => sortBy(column) }, asNamed ? column : columnTitle(column));
    return element("th", { className: numeric.has(column) ? "number" : "", scope: "col" }, button);
  });
  const body = element("tbody", {});
  const count = soft();
  const more = element("button", { className: "link", onclick: showMore }, "Show more");
  const filter = element("input", { type: "search", value: find, placeholder: "Filter", ariaLabel: `Filter ${title}` });
  filter.oninput = () => {
    find = filter.value.trim();
    update();
  };
  if (find || rows.length > first) parent.parentNode.querySelector(".tools").prepend(filter);
  parent.append(
    element("div", { className: "scroll" }, element("table", { ariaLabel: title }, element("thead", {}, element("tr", {}, ...headings)), body)),
    element("div", { className: "table-foot" }, count, more),
  );
  draw();

  function sortBy(column) {
    const [usual, opposite] = numeric.has(column) ? [`-${column}`, `+${column}`] : [`+${column}`, `-${column}`];
    order = order === usual ? opposite : usual;
    update();
  }

  function showMore() {
    room = room === first ? first + MORE_ROWS : 2 * room;
    update();
    if (more.hidden) headings[0].firstChild.focus({ preventScroll: true });
  }

  function update() {
    remember({ [`${id}.sort`]: order, [`${id}.find`]: find, [`${id}.rows`]: room === first ? null : room });
    draw();
  }

  function draw() {
    const matches = matcher(find);
    const found = rows.filter((row) => !find || [...shown, ...beneath].some((column) => matches(textOf(column, row[column]))));
    const sorted = order?.slice(1);
    const sign = order?.[0] === "-" ? -1 : 1;
    if (shown.includes(sorted)) found.sort((a, b) => inOrder(a[sorted], b[sorted], sign));
    headings.forEach((heading, at) => (heading.ariaSort = shown[at] !== sorted ? null : sign > 0 ? "ascending" : "descending"));
    body.replaceChildren(...found.slice(0, room).flatMap(lines));
    more.hidden = found.length <= room && !(cut && all);
    const part = found.length <= room ? "" : `The first ${room.toLocaleString("en")} of ${counted(found.length, "row")}.`;
    const isFetching = cut && all && (find || room > rows.length);
    count.replaceChildren(isFetching ? "Fetching the other rows…" : found.length ? part : `No row matches “${find}”.`, " ", ...(cut && !isFetching ? prose(cut) : []));
    parent.ariaBusy = isFetching ? "true" : null;
    if (isFetching) fetchAll();
  }

  async function fetchAll() {
    const whole = await all().catch((error) => ({ rows, cut: error.message }));
    [rows, cut, all] = [whole.rows, whole.cut, null];
    draw();
  }

  function lines(row) {
    const remark = beneath.map((column) => row[column]).filter(Boolean).join(" ");
    const className = `${remark && "has-remark"} ${isMarked?.(row) ? "marked" : ""}`;
    const line = element("tr", { className }, ...shown.map((column) => cell(row, column)));
    const under = element("td", { colSpan: shown.length }, element("div", {}, remark));
    return remark ? [line, element("tr", { className: "remark" }, under)] : [line];
  }

  function cell(row, column) {
    const text = textOf(column, row[column]);
    const href = links[column]?.(row);
    const short = shortenedName(text, innerWidth > 600 ? 120 : 60);
    const content = href ? [element("a", { href }, ...breakable(short))] : breakable(short);
    const made = element("td", { className: text.length > LONG_TEXT ? "long" : numeric.has(column) ? "number" : "" }, ...content);
    if (short !== text) made.title = text;
    if (short !== text && !href) made.onclick = () => made.replaceChildren(text);
    return made;
  }
}

const breakable = (text) => (text.length > LONG_TEXT ? text.split(/(?<=\/|::)/).flatMap((part) => [part, element("wbr", {})]) : [text]);

const NATURAL = new Intl.Collator("en", { numeric: true });

// Unknown values come last either way.
function inOrder(a, b, sign) {
  if (a == null || b == null) return (a == null) - (b == null);
  return sign * (typeof a === "number" && typeof b === "number" ? a - b : NATURAL.compare(a, b));
}
