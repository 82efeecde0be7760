// One run: its findings, ops, steps and memory.

const TILES = {
  step_time_ps: "Step time",
  op_time_ps: "Op time in the capture",
  busy_fraction: "Device busy",
  flops_utilization: "Flops utilization",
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
  if (details.steps?.step.length > 1) drawSteps(card(parent, "Steps", "The mean over devices."), details.steps);
  if (details.ranks?.device.length > 1) drawRanks(card(parent, "Devices", "Over the whole capture."), details.ranks);
  if (details.step_diffs) {
    const hint = "How many steps the host is ahead of the device. At zero, the device can wait for it.";
    drawStepDiffs(card(parent, "Host-op step diffs", hint), rowsOf(details.step_diffs));
  }
  if (details.memory) drawMemory(card(parent, "Memory over time", details.holders?.allocator[0]), details.memory);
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

function showTrees(parent, trees) {
  const show = (at) => {
    clear(body);
    drawTree(body, trees[at]);
  };
  const choice = trees.length > 1 && menu("Tree", trees.map(({ tree }) => `by ${tree}`), 0, show);
  const body = card(parent, "Op hierarchy", "Click to zoom in, and on the top bar to zoom out.", "wide", choice);
  show(0);
}

function drawTree(parent, tree) {
  const measures = ["total_time_ps", "requested_bytes", "flops_utilization"].filter((column) => tree[column]);
  const sized = measures.find((column) => column !== "flops_utilization");
  const texts = tree.fraction.map((fraction, at) => label(sized ? cellText(sized, tree[sized][at]) : amountText(fraction)));
  const hovers = tree.name.map((name, at) => {
    const known = measures.filter((column) => tree[column][at] != null);
    const lines = known.map((column) => `${columnTitle(column)}: ${cellText(column, tree[column][at])}`);
    return [name, `${amountText(tree.fraction[at])} of all`, ...lines].map((line) => label(line)).join("<br>");
  });
  const isRated = (at) => tree.parent[at] === 0 && tree.flops_utilization?.[at] != null;
  const rated = tree.fraction.reduce((sum, fraction, at) => sum + (isRated(at) ? fraction : 0), 0);
  icicle(parent, tree, tree.fraction, texts, hovers, rated > 0.3 ? byUtilization(tree) : byBranch(tree));
}

function byUtilization(tree) {
  const colors = tree.flops_utilization.map((fraction) => (fraction == null ? "#e3e7ec" : 100 * fraction));
  const cmax = Math.min(Math.max(...colors.filter(Number.isFinite)), 100);
  return { colors, cmin: 0, cmax, colorscale: "Cividis", showscale: true, colorbar: colourBar("flops utilization") };
}

// Each branch has one colour, from the first level that has several.
function byBranch(tree) {
  const colors = [];
  let used = 0;
  tree.parent.forEach((above, at) => {
    const isTrunk = above == null || (colors[above] === "#d5dae1" && tree.fraction[at] > 0.7);
    colors[at] = isTrunk ? "#d5dae1" : colors[above] === "#d5dae1" ? (COLOURS[used++] ?? GREY) : colors[above];
  });
  return { colors };
}

function drawRoofline(parent, columns) {
  const ops = rowsOf(columns);
  const scale = scaleFor([...columns.flops_per_s, ...(columns.peak_flops_per_s ?? [])], "flops_per_s");
  const [peak, bandwidth] = [ops[0].peak_flops_per_s, ops[0].peak_bytes_per_s];
  const placed = ops.filter((op) => op.flops_per_byte > 0);
  const shown = placed.length ? placed : ops;
  const timeScale = scaleFor(columns.self_time_ps, "ps");
  const x = shown.map((op) => (placed.length ? op.flops_per_byte : op.self_time_ps / timeScale.divisor));
  const points = {
    x,
    y: scaled(shown.map((op) => op.flops_per_s), scale),
    mode: "markers",
    marker: { color: BLUE, opacity: 0.65, size: shown.map((op) => 6 + 14 * Math.sqrt(op.self_time_ps / ops[0].self_time_ps)) },
    ...hover(shown.map((op) => `${label(op.op)}<br>${cellText("flops_per_s", op.flops_per_s)} for ${amountText(op.self_time_ps, "ps")}`)),
  };
  const ridge = placed.length && bandwidth ? [peak / bandwidth] : [];
  const corners = [Math.min(...x, ...ridge) / 2, ...ridge, Math.max(...x, ...ridge) * 2];
  const roof = corners.map((intensity) => (ridge.length ? Math.min(peak, intensity * bandwidth) : peak));
  const line = { x: corners, y: scaled(roof, scale), mode: "lines", line: { color: RED }, hoverinfo: "skip" };
  const layout = {
    xaxis: axis(placed.length ? "flops per byte" : `self time (${timeScale.name})`, logarithmic(corners)),
    yaxis: axis(scale.name, logarithmic([...points.y, ...(peak ? line.y : [])])),
  };
  const hint = placed.length ? "Larger dots take more time." : "Against time, since the bytes moved are not recorded.";
  draw(card(parent, "Roofline", hint + (peak ? " The line is the peak." : "")), peak ? [line, points] : [points], layout);
}

function drawSteps(parent, steps) {
  const lengths = steps.duration_ps.map((duration, at) => Math.max(duration, steps.period_ps?.[at] ?? 0));
  const scale = scaleFor(lengths, "ps");
  const parts = { duration_ps: BLUE, input_wait_ps: ORANGE, communication_ps: COLOURS[2] };
  const traces = Object.keys(parts).filter((column) => steps[column]?.some(Boolean)).map((column) => ({
    type: steps.step.length > 40 ? "scatter" : "bar",
    name: columnTitle(column),
    x: steps.step,
    y: scaled(steps[column], scale),
    marker: { color: parts[column] },
    ...hover(steps.step.map((step, at) => `step ${step}<br>${columnTitle(column)}: ${cellText(column, steps[column][at])}`)),
  }));
  draw(parent, traces, { showlegend: true, xaxis: stepAxis(steps.step), yaxis: axis(scale.name, { rangemode: "tozero" }) });
}

function stepAxis(steps) {
  const [first, last] = [Math.min(...steps), Math.max(...steps)];
  const few = last - first < 12 ? { tickvals: [...new Set(steps)], range: [first - 0.6, last + 0.6] } : {};
  return axis("step", { showgrid: false, zeroline: false, tickformat: "d", ...few });
}

function drawRanks(parent, ranks) {
  const names = ranks.device.map((device, at) => (new Set(ranks.host).size > 1 ? ranks.host[at] : device));
  const parts = { compute_ps: ["compute", BLUE], exposed_ps: ["exposed comm.", ORANGE], idle_ps: ["idle", GREY] };
  const scale = scaleFor(Object.keys(parts).flatMap((column) => ranks[column] ?? []), "ps");
  const traces = Object.entries(parts).filter(([column]) => ranks[column]).map(([column, [name, color]]) => ({
    type: "bar",
    name,
    y: scaled(ranks[column], scale),
    marker: { color },
    ...hover(names.map((device, at) => `${label(device)}<br>${name}: ${cellText(column, ranks[column][at])}`)),
  }));
  draw(parent, traces, { barmode: "stack", showlegend: true, xaxis: namedAxis(names, 16, 16), yaxis: axis(scale.name) });
}

function drawStepDiffs(parent, rows) {
  const traces = [...new Set(rows.map((row) => row.stage))].map((stage, number) => {
    const own = rows.filter((row) => row.stage === stage);
    const marker = { color: COLOURS[number], size: 9, symbol: ["circle", "diamond-open", "square-open", "x"][number] };
    return { name: stage, x: own.map((row) => row.step), y: own.map((row) => row.step_diff), mode: "lines+markers", marker };
  });
  const diffs = rows.map((row) => row.step_diff);
  const yaxis = axis("steps ahead", { range: [Math.min(...diffs, 0) - 0.5, Math.max(...diffs, 1) + 0.5] });
  draw(parent, traces, { showlegend: true, xaxis: stepAxis(rows.map((row) => row.step)), yaxis });
}

function drawMemory(parent, { time_ps, in_use_bytes }) {
  const [times, sizes] = [scaleFor(time_ps, "ps"), scaleFor(in_use_bytes, "bytes")];
  const [x, y] = [scaled(time_ps, times), scaled(in_use_bytes, sizes)];
  const peak = y.indexOf(Math.max(...y));
  const hovers = hover(in_use_bytes.map((size) => amountText(size, "bytes")));
  const trace = { x, y, mode: "lines", fill: "tozeroy", line: { color: BLUE, width: 1 }, ...hovers };
  const mark = { x: x[peak], y: y[peak], ax: 0, ay: -18, text: `peak ${amountText(in_use_bytes[peak], "bytes")}` };
  const yaxis = axis(sizes.name, { range: [0, 1.2 * y[peak]] });
  draw(parent, [trace], { xaxis: axis(`time (${times.name})`), yaxis, annotations: [mark] });
}
