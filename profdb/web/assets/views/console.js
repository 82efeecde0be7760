// SQL over the views, starting from the query behind a table. A file can only show that query.

const FIRST_QUERY = "select run, started_at, step_time_ps, tags\nfrom runs\norder by started_at desc";

function sqlLink(report, title, run) {
  const made = link("SQL", "sql", { report, run });
  made.ariaLabel = `SQL of ${title}`;
  return made;
}

const chosenSql = () => chosen("sql") ?? DATA.reports[chosen("report")]?.sql ?? FIRST_QUERY;

const CONSOLE = {
  title: "SQL",

  controls() {
    const value = chosenSql();
    const rows = clamp(value.split("\n").length, 5, 16);
    const text = element("textarea", { name: "sql", value, rows, ariaLabel: "Query", spellcheck: false, autocapitalize: "off", readOnly: !IS_LIVE });
    if (!IS_LIVE) return [text];
    text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && text.form.requestSubmit());
    const views = DATA.views.map(([name, description]) => [link(name, "sql", { sql: `describe ${name}` }), " ", soft(...prose(description))]);
    const made = form("sql", text, field("Runs", "run", chosen("run"), "all, a run or a glob"), element("button", { className: "action" }, "Run query"), soft("or Ctrl-Enter"));
    made.classList.add("console");
    return [made, element("details", {}, element("summary", {}, counted(views.length, "view")), list(views))];
  },

  async load() {
    if (!IS_LIVE) unavailable("Running a query needs `profdb serve`, or `profdb query`.");
    const body = JSON.stringify({ sql: chosenSql(), run: chosen("run") ?? "" });
    return fetched("sql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  },

  draw(parent, { names, rows, is_cut, notes }) {
    const columns = names.map((name, at) => (names.indexOf(name) < at ? `${name} (${at + 1})` : name));
    const body = card(cards(parent), rows.length ? counted(rows.length, "row") : "No rows.", notes.join(" "), "wide");
    const named = rows.map((row) => Object.fromEntries(row.map((value, at) => [columns[at], value])));
    const links = { run: ({ run }) => runNamed(run) && urlOf("run", { run }) };
    const cut = is_cut && "The query has more rows than these, and `profdb query` gives them all.";
    if (rows.length) table(body, { id: "rows", title: "Rows", rows: named, columns, links, first: 50, cut, asNamed: true });
  },
};
