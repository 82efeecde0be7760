// One run: its findings, ops, steps and memory.

const TILES = {
  step_time_ps: "Step time",
  op_time_ps: "Op time in the capture",
  busy_fraction: "Device busy",
  flops_utilization: "Flops utilization",
  flops_known_fraction: "Op time with known flops",
  bandwidth_utilization: "Bandwidth utilization",
  peak_bytes: "Peak memory",
  requested_bytes: "Memory requested",
};
const HOW_TO_CAPTURE = {
  roofline: "Roofline: use record_shapes=True in PyTorch, or an XSpace of XLA programs.",
  steps: "Steps: mark them with prof.step(), StepTraceAnnotation or Trace('train', step_num=n).",
  step_diffs: "Host-op step diffs: capture a timeline with an accelerator and steps.",
  memory: "Memory over time: use profile_memory=True, a memory snapshot, or an XSpace, and keep the events.",
};

function pickRun(name) {
  showRun(name);
  document.getElementById("run").scrollIntoView();
}

function showRun(name) {
  const run = RUNS.get(name);
  const names = [...RUNS.keys()];
  const hardware = run.device_type && `${run.devices > 1 ? `${run.devices} × ` : ""}${run.device_type}`;
  const facts = [run.framework, hardware, run.steps && `${run.steps} step${run.steps > 1 ? "s" : ""}`, tagsText(run)];
  const choice = names.length > 1 && menu("Run", names, names.indexOf(name), (at) => showRun(names[at]));
  const parent = section("run", "Run", choice, soft(facts.filter(Boolean).join(" · ")));
  parent.dataset.run = name;
  runLines.forEach(({ row, line }) => line.classList.toggle("picked", row.run === name));
  const tiles = cards(parent);
  for (const [column, title] of Object.entries(TILES).filter(([column]) => run[column] != null)) {
    tiles.append(element("div", { className: "card tile" }, soft(title), element("b", {}, cellText(column, run[column]))));
  }
  const details = DATA.details.find((each) => each.run === name);
  const notices = cards(parent);
  if (!details) return notice(notices, "No details", "Only the latest runs have them. Write a page with --run.");
  details.findings.forEach(({ title, text, warns }) => notice(notices, title, text, warns));
  showDetails(cards(parent), details);
}

function showDetails(parent, details) {
  if (details.trees.length) showTrees(parent, details.trees);
  if (details.ops) {
    const columns = ["op", "self_time_ps", "time_fraction", "occurrences", "layer", "flops", "flops_utilization"];
    table(card(parent, "Top ops", "By self time, over the whole capture.", "wide"), rowsOf(details.ops), columns);
  }
  if (details.roofline) drawRoofline(parent, details.roofline);
  if (details.steps?.step.length > 1) drawSteps(parent, details.steps);
  if (details.ranks?.device.length > 1) drawRanks(parent, details.ranks);
  if (details.step_diffs) drawStepDiffs(parent, rowsOf(details.step_diffs));
  if (details.memory) drawMemory(parent, details.memory, details.holders?.allocator[0]);
  if (details.holders) {
    table(card(parent, "Who holds the peak"), rowsOf(details.holders), ["holder", "held_bytes", "peak_fraction", "layer"]);
  } else if (details.allocations) {
    const body = card(parent, "Largest allocations", "Summed over the capture.");
    table(body, rowsOf(details.allocations), ["name", "requested_bytes", "memory_fraction"]);
  }
  const missing = Object.keys(HOW_TO_CAPTURE).filter((key) => !details[key]);
  const advice = missing.map((key) => element("li", {}, HOW_TO_CAPTURE[key]));
  if (missing.length) card(parent, "Not in this capture", null, "wide").append(element("ul", { className: "soft" }, ...advice));
}
