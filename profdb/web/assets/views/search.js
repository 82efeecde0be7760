// Runs, layers, ops and kernels by name, and one layer or op over the runs.

// Where a run shows each kind of name. A file holds only a run's largest rows, so there a name may lead nowhere.
function placeUrl(kind, { name, latest_run: run, is_timed }) {
  if (kind === "call") return timelineUrl(run, { example: "name", name });
  const details = !IS_LIVE && DATA.details.find(([each]) => each === run)[1];
  if (kind === "layer") return (IS_LIVE || holdsLayer(details, name)) && urlOf("run", { run, at: "tree", tree: "layer", node: name });
  const [report, column] = { kernel: ["kernels", "kernel"], line: ["lines", "source_line"] }[kind] ?? (is_timed ? ["top-ops", "op"] : ["allocations", "name"]);
  return (IS_LIVE || details[report].columns[column]?.includes(name)) && urlOf("run", { run, at: report, [`${report}.find`]: name });
}

const NAMED_KINDS = { layer: "layer", op: "op", kernel: "kernel", call: "host call", line: "line" };

const SEARCH = {
  title: "Search",
  load: async () => ({ byKind: chosen("for") ? await loadOrSay("names", { pattern: searchPattern(chosen("for")) }) : {}, runs: DATA.runs }),

  draw(parent, { byKind, runs: all }) {
    const text = chosen("for");
    if (!text) return parent.append(aside("Type a part of a name, or a glob such as block_*/ffn."));
    const matches = matcher(text);
    if (byKind.failed) parent.append(problem(`Only runs are searched.\n${byKind.failed}`));
    const body = cards(parent);
    const runs = all.filter(({ run, tags }) => matches(run) || tags.some((tag) => matches(tag.join("="))));
    if (runs.length) {
      const rows = runs.map((run) => ({ ...run, tags: tagsText(run) })).reverse();
      const links = { run: ({ run }) => urlOf("run", { run }) };
      table(card(body, counted(runs.length, "run"), "By name or tag.", "wide"), { id: "runs", title: "Runs", rows, columns: RUN_COLUMNS, links });
    }
    const cutKinds = Object.keys(NAMED_KINDS).filter((kind) => byKind[kind]?.is_cut);
    for (const [kind, word] of Object.entries(NAMED_KINDS).filter(([kind]) => byKind[kind])) {
      const follows = ({ name, latest_run }) => ["layer", "op"].includes(kind) && trendUrl({ [kind]: name, run: latest_run });
      const rows = rowsOf(byKind[kind]).filter(({ name }) => matches(name)).map((row) => ({ ...row, history: follows(row) ? "trend" : null }));
      const links = { name: (row) => placeUrl(kind, row), history: follows };
      const columns = ["name", "time_ps", "requested_bytes", "latest_run", "runs", "history"];
      const hint = `${kind === "call" ? "Calls, annotations and collectives. " : ""}${kind === "line" ? "Time per step" : "Totals over the capture"}, in the latest run that has the name.`;
      if (rows.length) table(card(body, counted(rows.length, word), hint, "wide"), { id: kind, title: `${word}s`, rows, columns, links });
    }
    if (!body.children.length && !byKind.failed) parent.append(paragraph(`Nothing matches “${text}”. A glob must match a whole name, so try * at both ends.`));
    const what = cutKinds.map((kind) => `${NAMED_KINDS[kind]}s`).join(" and ");
    if (what) parent.append(aside(...prose(IS_LIVE ? `More ${what} match than the largest, which are shown.` : `This file knows only the largest ${what}. \`profdb serve\` searches all.`)));
    if (!IS_LIVE && DATA.details.length < DATA.runs.length) parent.append(aside(`Layers, ops and kernels are those of the latest ${DATA.details.length} runs.`));
  },
};

// A name such as `(idle)` stands among the ops, and is none.
const trendUrl = (named) => IS_LIVE && DATA.runs.length > 1 && !named.op?.startsWith("(") && urlOf("trend", named);

const TREND = {
  title: "Trend",
  controls: () => [soft(chosen("layer") ?? chosen("op"))],
  load: () => load("trend", { layer: chosen("layer"), op: chosen("op"), run: chosen("run") }),

  draw(parent, trend) {
    const rows = rowsOf(trend);
    const series = trend.series ? ["Within the series ", link(trend.series, "history", { series: trend.run }), ". "] : [runLink(trend.run), " is the only run of its model on its hardware. "];
    parent.append(aside(...series, trend.notes.join(" ")));
    const body = cards(parent);
    const runs = rows.map((row) => ({ ...row, started_at: runNamed(row.run)?.started_at }));
    drawTrend(body, { shifts: [] }, runs, Object.keys(trend.columns)[2], "Over the runs");
    const links = { run: ({ run }) => urlOf("run", { run }) };
    table(card(body, "Runs", "The latest first.", "wide"), { id: "runs", title: "Runs", rows: runs.toReversed(), links, first: 25 });
  },
};
