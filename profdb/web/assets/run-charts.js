// The charts of one run.

function showTrees(parent, trees) {
  const title = "Op hierarchy";
  const show = (at) => {
    body.replaceChildren();
    drawTree(body, title, trees[at]);
  };
  const choice = trees.length > 1 && menu("Tree", trees.map(({ tree }) => `by ${tree}`), 0, show);
  const body = card(parent, title, "Click to zoom in, and on the top bar to zoom out.", "wide", choice);
  show(0);
}

function drawTree(parent, title, tree) {
  const measures = ["total_time_ps", "requested_bytes", "flops_utilization"].filter((column) => tree[column]);
  const sized = measures.find((column) => column !== "flops_utilization");
  const isRated = (at) => tree.parent[at] === 0 && tree.flops_utilization?.[at] != null;
  const rated = tree.fraction.reduce((sum, fraction, at) => sum + (isRated(at) ? fraction : 0), 0);
  icicle(parent, {
    title,
    names: tree.name,
    parents: tree.parent,
    sizes: tree.fraction,
    ...(rated > 0.3 ? byUtilization(tree) : byBranch(tree)),
    figure: (at) => (sized ? cellText(sized, tree[sized][at]) : amountText(tree.fraction[at])),
    tip(at) {
      const known = measures.filter((column) => tree[column][at] != null);
      const lines = known.map((column) => `${columnTitle(column)}: ${cellText(column, tree[column][at])}`);
      return [tree.name[at], `${amountText(tree.fraction[at])} of all`, ...lines];
    },
  });
}

function byUtilization({ flops_utilization: fractions }) {
  const ramp = { title: "flops utilization", colours: [YELLOW, GREEN, BLUE], low: 0, high: Math.min(Math.max(...fractions), 1) };
  return { ramp, colour: (at) => (fractions[at] == null ? PALE : rampColour(ramp, fractions[at])) };
}

// The trunk holds most of everything. Each branch off it has one colour, while they last, the largest first.
function byBranch({ parent, fraction }) {
  const branches = [];
  parent.forEach((above, at) => (branches[at] = above == null || fraction[at] > 0.7 ? null : (branches[above] ?? at)));
  const bySize = branches.filter((branch, at) => branch === at).sort((a, b) => fraction[b] - fraction[a]);
  return { colour: (at) => (branches[at] == null ? PALE : (COLOURS[bySize.indexOf(branches[at])] ?? GREY)) };
}

function drawRoofline(parent, columns) {
  const title = "Roofline";
  const ops = rowsOf(columns);
  const { peak_flops_per_s: peak, peak_bytes_per_s: bandwidth, self_time_ps: longest } = ops[0];
  const placed = ops.filter((op) => op.flops_per_byte > 0);
  const shown = placed.length ? placed : ops;
  const xs = shown.map((op) => (placed.length ? op.flops_per_byte : op.self_time_ps));
  const rateText = (op) => `${amountText(op.flops_per_s, "flops_per_s")} for ${amountText(op.self_time_ps, "ps")}`;
  const dots = {
    form: BUBBLES,
    colour: BLUE,
    xs,
    ys: shown.map((op) => op.flops_per_s),
    radii: shown.map((op) => 3 + 7 * Math.sqrt(op.self_time_ps / longest)),
    tip: (at) => [shown[at].op, rateText(shown[at])],
  };
  const ridge = placed.length && peak && bandwidth ? [peak / bandwidth] : [];
  const corners = [Math.min(...xs, ...ridge) / 2, ...ridge, Math.max(...xs, ...ridge) * 2];
  const ys = corners.map((intensity) => (ridge.length ? Math.min(peak, intensity * bandwidth) : peak));
  const across = placed.length ? { title: "flops per byte" } : { title: "self time", unit: "ps" };
  const hint = placed.length ? "Larger dots take more time." : "Against time, since the bytes moved are not recorded.";
  plot(card(parent, title, hint + (peak ? " The line is the peak." : "")), {
    title,
    x: { ...across, log: true, span: extent(corners) },
    y: { unit: "flops_per_s", log: true },
    series: peak ? [{ form: LINE, colour: RED, xs: corners, ys }, dots] : [dots],
  });
}

const STEP_AXIS = { title: "step", whole: true };

function drawSteps(parent, steps) {
  const title = "Steps";
  const parts = { duration_ps: BLUE, input_wait_ps: ORANGE, communication_ps: GREEN };
  const [first, last] = extent(steps.step);
  const series = Object.keys(parts).filter((column) => steps[column]?.some(Boolean)).map((column) => ({
    name: columnTitle(column),
    form: last - first >= 40 ? DOTTED_LINE : BARS,
    colour: parts[column],
    xs: steps.step,
    ys: steps[column],
    tip: (at) => [`step ${steps.step[at]}`, `${columnTitle(column)}: ${cellText(column, steps[column][at])}`],
  }));
  plot(card(parent, title, "The mean over devices."), { title, x: STEP_AXIS, y: { unit: "ps" }, series });
}

function drawRanks(parent, ranks) {
  const title = "Devices";
  const names = new Set(ranks.host).size > 1 ? ranks.host : ranks.device;
  const parts = { compute_ps: ["compute", BLUE], exposed_ps: ["exposed comm.", ORANGE], idle_ps: ["idle", GREY] };
  const series = Object.entries(parts).filter(([column]) => ranks[column]).map(([column, [name, colour]]) => ({
    name,
    form: BARS,
    colour,
    ys: ranks[column],
    tip: (at) => [names[at], `${name}: ${cellText(column, ranks[column][at])}`],
  }));
  plot(card(parent, title, "Over the whole capture."), { title, x: { names }, y: { unit: "ps" }, series, isStacked: true });
}

function drawStepDiffs(parent, rows) {
  const title = "Host-op step diffs";
  const hint = "How many steps the host is ahead of the device. At zero, the device can wait for it.";
  const stages = [...new Set(rows.map((row) => row.stage))].map((stage) => rows.filter((row) => row.stage === stage));
  const series = stages.map((own, number) => ({
    name: own[0].stage,
    form: DOTTED_LINE,
    colour: COLOURS[number],
    symbol: SYMBOLS[number % SYMBOLS.length],
    xs: own.map((row) => row.step),
    ys: own.map((row) => row.step_diff),
    tip: (at) => [`step ${own[at].step}`, `${own[at].stage}: ${own[at].step_diff} steps ahead`],
  }));
  plot(card(parent, title, hint), { title, x: STEP_AXIS, y: { title: "steps ahead", reaches: 1 }, series });
}

function drawMemory(parent, { time_ps, in_use_bytes }, allocator) {
  const title = "Memory over time";
  const tip = (at) => [amountText(in_use_bytes[at], "bytes"), `at ${amountText(time_ps[at], "ps")}`];
  const peak = in_use_bytes.indexOf(Math.max(...in_use_bytes));
  plot(card(parent, title, allocator), {
    title,
    x: { title: "time", unit: "ps" },
    y: { unit: "bytes" },
    series: [{ form: STAIRS, colour: BLUE, xs: time_ps, ys: in_use_bytes, tip }],
    markers: [{ x: time_ps[peak], text: "peak", figure: amountText(in_use_bytes[peak], "bytes"), tip: () => tip(peak) }],
  });
}
