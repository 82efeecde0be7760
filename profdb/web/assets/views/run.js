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
  { report: "steps", title: "Steps", draw: drawSteps, size: "" },
  { report: "layers", title: "Layers", links: { layer: ({ layer }) => trendUrl({ layer }) } },
  { report: "tree", title: "Op hierarchy", add: addTrees },
  { report: "top-ops", title: "Ops", links: { op: ({ op }) => trendUrl({ op }) } },
  { report: "kernels", title: "Kernels" },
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
    return [choice, IS_LIVE && base && link(`Compare with ${shortened(base.run, 40)}`, "comparison", { base: base.run, new: run.run })];
  },

  async load() {
    const run = runNamed(chosenRun()) ?? unavailable(`There is no run named ${chosenRun()}.`);
    const [details, figures] = await Promise.all(["details", "figures"].map((part) => load(part, { run: run.run })));
    return { ...rowsOf(figures).find((row) => row.run === run.run), ...run, details };
  },

  draw(parent, run) {
    drawFacts(parent, run);
    drawFindings(parent, run);
    const tiles = cards(parent);
    for (const [column, title] of Object.entries(TILES).filter(([column]) => run[column] != null)) {
      tiles.append(element("div", { className: "card tile" }, soft(title), element("b", {}, cellText(column, run[column]))));
    }
    const index = parent.appendChild(element("div", { className: "tabs" }));
    const body = cards(parent);
    const missing = [];
    for (const section of SECTIONS) {
      const why = (section.add ?? addReport)(body, run, section);
      if (why) {
        missing.push([element("b", {}, `${section.title}. `), ...prose(why)]);
      } else {
        body.lastChild.dataset.at = section.report;
        index.append(link(section.title, "run", { run: run.run, at: section.report }));
      }
    }
    if (missing.length) card(body, "Not in this capture", null, "wide missing").append(list(missing));
  },
};

// The run before it on the same hardware, and of the same model if that is tagged.
function earlierAlike(run) {
  const setting = ({ framework, device_type, tags }) => String([framework, device_type, tags.find(([key]) => key === "model")]);
  return DATA.runs.slice(0, DATA.runs.indexOf(run)).findLast((other) => setting(other) === setting(run));
}

function drawFacts(parent, run) {
  const hardware = run.device_type && `${run.devices > 1 ? `${run.devices} × ` : ""}${run.device_type}`;
  const hasMany = run.tags.length > SHOWN_TAGS;
  const facts = [run.started_at, run.framework, hardware, run.steps && counted(run.steps, "step"), !hasMany && tagsText(run)];
  parent.append(aside(facts.filter(Boolean).join(" · ")));
  if (hasMany) parent.append(element("details", {}, element("summary", {}, counted(run.tags.length, "tag")), list(run.tags.map((tag) => tag.join("=")))));
}

const whyEmpty = (run, report) => run.details[report].empty ?? DATA.reports[report].empty;

function drawFindings(parent, run) {
  const { findings, problems } = run.details;
  const body = card(cards(parent), "Findings", null, "wide", sqlLink("findings", "Findings", run.run));
  const rows = rowsOf(findings);
  const [overview, ...limits] = findings.notes ?? [];
  if (overview) body.append(paragraph(overview));
  const notices = cards(body);
  for (const { kind, name, saving_ps, saving_share, evidence, advice } of rows) {
    const saving = saving_ps != null && `Up to ${amountText(saving_ps, "ps")} (${amountText(saving_share, "fraction")}) to save`;
    const title = name ? `${kind}: ${shortened(name, 100)}` : kind;
    notice(notices, title, true, saving && element("p", { className: "saving" }, saving), paragraph(evidence), aside(advice));
  }
  if (!rows.length) body.append(paragraph(...prose(whyEmpty(run, "findings"))));
  if (!findings.notes && !findings.empty) limits.push("`profdb advise` and `profdb serve` also say what this capture could not show.");
  if (limits.length) body.append(aside(...prose(limits.join(" "))));
  const serious = rowsOf(problems).filter(({ severity }) => severity !== "info");
  if (serious.length) {
    const listed = card(cards(parent), "Problems in the data", null, "wide", sqlLink("problems", "Problems", run.run));
    table(listed, { id: "problems", title: "Problems", rows: serious, columns: ["severity", "code"], beneath: ["message"], first: 3 });
  }
}

// Like each section's `add`, it gives the reason if there is nothing to show.
function addReport(parent, run, { report, title, draw, size = "wide", leading = [], ...options }) {
  const found = run.details[report];
  const rows = rowsOf(found);
  if (!rows.length) return whyEmpty(run, report);
  const body = card(parent, title, DATA.reports[report].description, size, sqlLink(report, title, run.run));
  const cut = found.is_cut && `Further rows are left out, and \`profdb report ${report} --limit N\` has them.`;
  if (draw) draw(body, title, rows, cut);
  else table(body, { id: report, title, rows, cut, columns: [...new Set([...leading, ...Object.keys(rows[0])])], ...options });
  body.append(...(found.notes ?? []).map((note) => aside(...prose(note))));
}
