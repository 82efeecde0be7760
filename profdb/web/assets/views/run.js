// One run: its findings, and then where its time and memory go.

const TILES = {
  step_time_ps: "Step time",
  samples_per_s: "Samples",
  tokens_per_s: "Tokens",
  op_time_ps: "Op time in the capture",
  busy_fraction: "Device busy",
  model_flops_utilization: "Model flops utilization",
  flops_utilization: "Flops utilization",
  flops_known_fraction: "Op time with known flops",
  bandwidth_utilization: "Bandwidth utilization",
  peak_bytes: "Peak memory",
  requested_bytes: "Memory requested",
};
const SHOWN_TAGS = 6;

// In order. Each shows one report: as a table, unless it has a way to `draw` it or to `add` a card of its own.
// A phone has room for only the `leading` columns. A URL leads to a section with `at`.
const SECTIONS = [
  { report: "breakdown", title: "Where a step goes", draw: drawBreakdown, size: "" },
  { report: "step-times", title: "Steps", draw: drawSteps, size: "" },
  { report: "job-steps", title: "The whole job", draw: drawJob },
  { report: "lines", title: "Lines of code", beneath: ["line_text"], omitted: ["function_name"] },
  { report: "serving", title: "Steps by kind", beneath: ["categories"], links: { kind: ({ kind }, run) => timelineUrl(run, { kind }) } },
  { report: "layers", title: "Layers", links: { layer: ({ layer }, run) => trendUrl({ layer, run }) } },
  { report: "tree", title: "Op hierarchy", add: addTrees },
  { report: "top-ops", title: "Ops", links: { op: ({ op }, run) => trendUrl({ op, run }) } },
  { report: "kernels", title: "Kernels", links: { kernel: ({ kernel }, run) => timelineUrl(run, { example: "name", name: kernel }) } },
  { report: "roofline", title: "Roofline", add: addRoofline },
  { report: "shapes", title: "Shapes", leading: ["op_type", "time_ps"] },
  { report: "wasted", title: "Time wasted against the peak" },
  { report: "ranks", title: "Ranks", draw: drawRanks },
  { report: "step-diffs", title: "Host-op step diffs", draw: drawStepDiffs, size: "" },
  { report: "memory-curve", title: "Memory over time", draw: drawMemory, size: "" },
  { report: "memory-parts", title: "What the peak is for", size: "", columns: ["purpose", "held_bytes", "peak_fraction"], beneath: ["note"] },
  { report: "memory-peak", title: "Who holds the peak", leading: ["holder", "held_bytes", "peak_fraction"], beneath: ["note"] },
  { report: "allocations", title: "Largest allocations" },
];

const chosenRun = () => chosen("run") ?? DATA.runs.at(-1).run;

const RUN = {
  title: "Run",

  controls() {
    const run = runNamed(chosenRun());
    const choice = menu("Run", runOptions(), chosenRun(), (name) => go("run", { run: name }));
    const base = run && earlierAlike(run);
    const step = timelineUrl(chosenRun());
    return [choice, step && element("a", { href: step }, "Timeline of a typical step"), IS_LIVE && base && link(`Compare with ${shortened(base.run, 40)}`, "comparison", sidesWithEarlier(run))];
  },

  async load() {
    const run = runNamed(chosenRun()) ?? unavailable(`There is no run named ${chosenRun()}.`);
    // A run that arrives later must not take this one's place.
    if (IS_LIVE) remember({ run: run.run });
    const [details, figures] = await Promise.all(["details", "figures"].map((part) => load(part, { run: run.run })));
    const layer = chosen("tree") === "layer" && chosen("node");
    const tree = IS_LIVE && layer && !holdsLayer(details, layer) ? await load("trees", { run: run.run, layer }) : details.tree;
    return { ...rowsOf(figures).find((row) => row.run === run.run), ...run, failed: figures.failed, details: { ...details, tree } };
  },

  draw(parent, run) {
    drawFacts(parent, run);
    drawFailures(parent, run);
    const tiles = cards(parent);
    for (const [column, title] of Object.entries(TILES).filter(([column]) => run[column] != null)) {
      tiles.append(element("div", { className: "card tile" }, soft(title), element("b", {}, cellText(column, run[column]))));
    }
    drawFindings(parent, run);
    const index = parent.appendChild(element("div", { className: "tabs" }));
    const body = cards(parent);
    const missing = new Map();
    for (const section of SECTIONS) {
      if (run.details[section.report].failed) continue;
      const shown = body.children.length;
      const why = (section.add ?? addReport)(body, run, section);
      if (why) missing.set(why, [...(missing.get(why) ?? []), section.title]);
      if (body.children.length === shown) continue;
      body.children[shown].dataset.at = section.report;
      index.append(link(section.title, "run", { run: run.run, at: section.report }));
    }
    const reasons = [...missing].map(([why, titles]) => [element("b", {}, `${titles.join(", ")}. `), ...prose(why)]);
    if (missing.size) card(body, "Not in this capture", null, "wide missing").append(list(reasons));
  },
};

// The run before it on the same hardware, and of the same model if that is tagged.
function earlierAlike(run) {
  const setting = ({ framework, device_type, has_times, tags }) => String([framework, device_type, has_times, tags.find(([key]) => key === "model")]);
  return DATA.runs.slice(0, DATA.runs.indexOf(run)).findLast((other) => setting(other) === setting(run));
}

const sidesWithEarlier = (run) => ({ base: earlierAlike(run).run, new: run.run, metric: run.has_times ? undefined : "memory" });

function drawFacts(parent, run) {
  const hardware = run.device_type && `${run.devices > 1 ? `${run.devices} × ` : ""}${run.device_type}`;
  const hasMany = run.tags.length > SHOWN_TAGS;
  const facts = [run.started_at, run.framework, hardware, run.steps && counted(run.steps, "step"), !hasMany && tagsText(run)];
  parent.append(aside(facts.filter(Boolean).join(" · ")));
  if (hasMany) parent.append(element("details", {}, element("summary", {}, counted(run.tags.length, "tag")), list(run.tags.map((tag) => tag.join("=")))));
}

// Each cause is told once, with the sections that it keeps from being shown.
function drawFailures(parent, { failed, details }) {
  const parts = [["Headline figures", failed], ["Findings", details.findings.failed], ...SECTIONS.map(({ title, report }) => [title, details[report].failed])];
  for (const cause of new Set(parts.map(([, cause]) => cause).filter(Boolean))) {
    parent.append(problem(`Not shown: ${parts.filter(([, its]) => its === cause).map(([title]) => title).join(", ")}.\n${cause}`));
  }
}

// The timeline holds no stretch that stands for these.
const UNTIMED_FINDINGS = ["memory-growth", "out-of-memory", "graph-break"];
const JOB_FINDINGS = ["slowdown", "periodic-stall"];

function exampleLink(run, kind, name) {
  if (JOB_FINDINGS.includes(kind)) return link("See it in the whole job", "run", { run, at: "job-steps" });
  const href = !UNTIMED_FINDINGS.includes(kind) && timelineUrl(run, { example: kind, name });
  return href && element("a", { href, ariaLabel: `See ${kind} on the timeline` }, "See it on the timeline");
}

function drawFindings(parent, run) {
  const { findings, problems } = run.details;
  if (findings.failed) return;
  const body = card(cards(parent), "Findings", null, "wide", sqlLink("findings", "Findings", run.run));
  const rows = rowsOf(findings);
  const [overview, ...limits] = findings.notes ?? [];
  if (overview) body.append(paragraph(overview));
  const notices = cards(body);
  for (const { kind, name, saving_ps, saving_share, evidence, advice, source_line, line_text } of rows) {
    const saving = saving_ps != null && `Up to ${amountText(saving_ps, "ps")} (${amountText(saving_share, "fraction")}) to save`;
    const title = name ? `${kind}: ${shortened(name, 100)}` : kind;
    notice(notices, title, true, saving && element("p", { className: "saving" }, saving), paragraph(evidence), quotedLine(source_line, line_text), aside(...prose(advice)), exampleLink(run.run, kind, name));
  }
  if (!rows.length) body.append(paragraph(...prose(findings.empty ?? DATA.reports.findings.empty)));
  if (!findings.notes && !findings.empty) limits.push("`profdb advise` and `profdb serve` also say what this capture could not show.");
  if (limits.length) body.append(aside(...prose(limits.join(" "))));
  const serious = rowsOf(problems).filter(({ severity }) => severity !== "info");
  if (serious.length) {
    const listed = card(cards(parent), "Problems in the data", null, "wide", sqlLink("problems", "Problems", run.run));
    table(listed, { id: "problems", title: "Problems", rows: serious, columns: ["severity", "code"], beneath: ["message"], first: 3 });
  }
}

// Like each section's `add`, it gives the reason if there is nothing to show.
function addReport(parent, run, { report, title, draw, size = "wide", leading = [], omitted = [], links = {}, ...options }) {
  const found = run.details[report];
  const rows = rowsOf(found);
  if (!rows.length) return found.empty;
  const body = card(parent, title, DATA.reports[report].description, size, sqlLink(report, title, run.run));
  if (draw) return draw(body, title, rows, run);
  const cutText = ({ is_cut }) => is_cut && `Further rows are left out, and \`profdb report ${report} --limit N\` has them.`;
  const all = async () => {
    const whole = await load("table", { run: run.run, report });
    return { rows: rowsOf(whole), cut: cutText(whole) };
  };
  table(body, {
    id: report,
    title,
    rows,
    cut: IS_LIVE ? found.is_cut && "The run has more." : cutText(found),
    all: IS_LIVE && all,
    columns: [...new Set([...leading, ...Object.keys(rows[0])])].filter((column) => !omitted.includes(column)),
    links: Object.fromEntries(Object.entries(links).map(([column, url]) => [column, (row) => url(row, run.run)])),
    ...options,
  });
  body.append(...(found.notes ?? []).map((note) => aside(...prose(note))));
}
