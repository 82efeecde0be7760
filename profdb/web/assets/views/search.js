// Runs, layers, ops and kernels by name, and one layer or op over the runs.

// Where each kind of name is shown in a run.
const PLACES = {
  layer: (name) => ({ at: "tree", tree: "layer", node: name }),
  op: (name) => ({ at: "top-ops", "top-ops.find": name }),
  kernel: (name) => ({ at: "kernels", "kernels.find": name }),
};

const SEARCH = {
  title: "Search",
  load: async () => (chosen("for") ? load("names", { pattern: searchPattern(chosen("for")) }) : {}),

  draw(parent, byKind) {
    const text = chosen("for");
    if (!text) return parent.append(aside("Type a part of a name, or a glob such as block_*/ffn."));
    const matches = matcher(text);
    const body = cards(parent);
    const runs = DATA.runs.filter(({ run, tags }) => matches(run) || tags.some((tag) => matches(tag.join("="))));
    if (runs.length) {
      const rows = runs.map((run) => ({ ...run, tags: tagsText(run) })).reverse();
      const links = { run: ({ run }) => urlOf("run", { run }) };
      table(card(body, counted(runs.length, "run"), "By name or tag.", "wide"), { id: "runs", title: "Runs", rows, columns: RUN_COLUMNS, links });
    }
    const cutKinds = Object.keys(PLACES).filter((kind) => byKind[kind]?.is_cut);
    for (const [kind, place] of Object.entries(PLACES).filter(([kind]) => byKind[kind])) {
      const follows = (name) => kind !== "kernel" && trendUrl({ [kind]: name });
      const rows = rowsOf(byKind[kind]).filter(({ name }) => matches(name)).map((row) => ({ ...row, history: follows(row.name) ? "trend" : null }));
      const links = {
        name: ({ name, latest_run }) => urlOf("run", { run: latest_run, ...place(name) }),
        history: ({ name }) => follows(name),
      };
      const hint = "Totals over the capture, in the latest run that has the name.";
      if (rows.length) table(card(body, counted(rows.length, kind), hint, "wide"), { id: kind, title: `${kind}s`, rows, links });
    }
    if (!body.children.length) parent.append(paragraph(`Nothing matches “${text}”. A glob must match a whole name, so try * at both ends.`));
    const what = cutKinds.map((kind) => `${kind}s`).join(" and ");
    if (what) parent.append(aside(...prose(IS_LIVE ? `More ${what} match than the largest, which are shown.` : `This file knows only the largest ${what}. \`profdb serve\` searches all.`)));
    if (!IS_LIVE && DATA.details.length < DATA.runs.length) parent.append(aside(`Layers, ops and kernels are those of the latest ${DATA.details.length} runs.`));
  },
};

// A name such as `(idle)` stands among the ops, and is none.
const trendUrl = (named) => IS_LIVE && DATA.runs.length > 1 && !named.op?.startsWith("(") && urlOf("trend", named);

const TREND = {
  title: "Trend",
  controls: () => [soft(chosen("layer") ?? chosen("op"))],
  load: () => load("trend", { layer: chosen("layer"), op: chosen("op") }),

  draw(parent, trend) {
    const rows = rowsOf(trend);
    if (!rows.length) return parent.append(paragraph(...prose(trend.empty)));
    parent.append(aside(trend.notes.join(" ")));
    const body = cards(parent);
    const runs = rows.map((row) => ({ ...row, started_at: runNamed(row.run)?.started_at }));
    drawTrend(body, { shifts: [] }, runs, Object.keys(trend.columns)[2], "Over the runs");
    const links = { run: ({ run }) => urlOf("run", { run }) };
    table(card(body, "Runs", "The latest first.", "wide"), { id: "runs", title: "Runs", rows: runs.toReversed(), links, first: 25 });
  },
};
