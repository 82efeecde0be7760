// SQL over the views, starting from the query behind a table. A file can only show that query.

const FIRST_QUERY = "select run, started_at, step_time_ps, tags\nfrom runs\norder by started_at desc";

function sqlLink(report, title, run) {
  const made = link("SQL", "sql", { report, run });
  made.ariaLabel = `SQL of ${title}`;
  return made;
}

const chosenSql = () => chosen("sql") ?? DATA.reports[chosen("report")]?.sql ?? FIRST_QUERY;

let runningQuery = null;

const CONSOLE = {
  title: "SQL",
  isOnRequest: true,

  controls() {
    const value = chosenSql();
    const rows = clamp(value.split("\n").length, 5, 16);
    const text = element("textarea", { name: "sql", value, rows, ariaLabel: "Query", spellcheck: false, autocapitalize: "off", readOnly: !IS_LIVE });
    if (!IS_LIVE) return [text];
    text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && text.form.requestSubmit());
    const cancel = element("button", { type: "button", className: "plain cancel", onclick: () => runningQuery?.abort() }, "Cancel");
    const made = form("sql", text, field("Runs", "run", chosen("run"), "all, a run or a glob"), element("button", { className: "action" }, "Run query"), soft("or Ctrl-Enter"), cancel);
    made.classList.add("console");
    return [made, element("details", { className: "views" }, element("summary", {}, counted(DATA.views.length, "view")), list(DATA.views.map(viewEntry)))];
  },

  async load() {
    if (!IS_LIVE) unavailable("Running a query needs `profdb serve`, or `profdb query`.");
    // The server stops a query that nobody waits for.
    runningQuery?.abort();
    runningQuery = new AbortController();
    const body = JSON.stringify({ sql: chosenSql(), run: chosen("run") ?? "" });
    return fetched("sql", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal: runningQuery.signal });
  },

  draw(parent, { names, rows, is_cut, notes }) {
    const columns = names.map((name, at) => (names.indexOf(name) < at ? `${name} (${at + 1})` : name));
    const body = card(cards(parent), rows.length ? counted(rows.length, "row") : "No rows.", notes.join(" "), "wide");
    const named = rows.map((row) => Object.fromEntries(row.map((value, at) => [columns[at], value])));
    const links = { run: ({ run }) => runNamed(run) && urlOf("run", { run }) };
    const cut = is_cut && "The query has more rows than these, and `profdb query` gives them all.";
    if (rows.length) table(body, { id: "rows", title: "Rows", rows: named, columns, links, first: 50, cut, asNamed: true, text: exactText });
  },
};

// A view's name opens its columns in place, which leaves the query as it is.
function viewEntry([name, description]) {
  const columns = element("dl", { hidden: true });
  const opener = action(name, async () => {
    columns.hidden = !columns.hidden;
    opener.ariaExpanded = String(!columns.hidden);
    const rows = await load("columns", { view: name }).catch((error) => [["", "", error.message]]);
    columns.replaceChildren(...rows.flatMap(([column, type, meaning]) => [element("dt", {}, column), element("dd", {}, soft(type.toLowerCase()), " ", ...prose(meaning ?? ""))]));
  });
  return [opener, " ", soft(...prose(description)), columns];
}
