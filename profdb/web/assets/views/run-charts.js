// The charts of one run.

const PART_COLOURS = { compute: BLUE, "exposed communication": ORANGE, copy: GREEN };

// It is null where the page has no such timeline.
function timelineOpener(run, choices) {
  const url = timelineUrl(run, choices);
  return url && (() => (location.hash = url));
}

function drawBreakdown(parent, title, rows, { run }) {
  const bars = rows.map(({ part, time_ps, step_fraction }) => {
    const figure = `${amountText(time_ps, "ps")} · ${amountText(step_fraction, "fraction")}`;
    const choose = timelineOpener(run, { example: `part: ${part}` });
    const colour = PART_COLOURS[part] ?? IDLE_COLOURS[part.replace("idle: ", "")] ?? GREY;
    return { name: part, value: time_ps, figure, colour, choose, tip: () => [part, figure, choose && "Click for its worst example."] };
  });
  signedBars(parent, { title, unit: "ps", bars });
}

function holdsLayer({ tree: { trees = [] } }, layer) {
  const { name, parent } = trees.find(({ tree }) => tree === "layer") ?? { name: [] };
  const paths = [];
  name.forEach((own, at) => (paths[at] = at ? `${paths[parent[at]]}${own}/` : ""));
  return paths.includes(`${layer}/`);
}

function addTrees(parent, run, { title }) {
  const { trees } = run.details.tree;
  if (!trees.length) return run.details.layers.empty ?? "No op has a scope, a layer or a category.";
  const tree = trees.find((each) => each.tree === chosen("tree")) ?? trees[0];
  const options = trees.map((each) => [each.tree, `by ${each.tree}`]);
  const choice = trees.length > 1 && menu("Tree", options, tree.tree, (name) => goWith({ tree: name, node: null, at: null }));
  const body = card(parent, title, "Click to zoom in, and on the top bar to zoom out.", "wide", choice);
  const measures = ["total_time_ps", "requested_bytes", "flops_utilization"].filter((column) => tree[column]);
  const sized = measures.find((column) => column !== "flops_utilization");
  const isRated = (at) => tree.parent[at] === 0 && tree.flops_utilization?.[at] != null;
  const rated = tree.fraction.reduce((sum, fraction, at) => sum + (isRated(at) ? fraction : 0), 0);
  icicle(body, {
    title,
    names: tree.name,
    parents: tree.parent,
    sizes: tree.fraction,
    leftOut: tree.left_out,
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
  const high = clamp(Math.ceil(10 * Math.max(...fractions)) / 10, 0.1, 1);
  const ramp = { title: "flops utilization", colours: [YELLOW, GREEN, BLUE], low: 0, high };
  return { ramp, colour: (at) => (fractions[at] == null ? PALE : rampColour(ramp, fractions[at])) };
}

// The trunk holds most of everything. Each branch off it has one colour, while they last, the largest first.
function byBranch({ parent, fraction }) {
  const branches = [];
  parent.forEach((above, at) => (branches[at] = above == null || fraction[at] > 0.7 ? null : (branches[above] ?? at)));
  const bySize = branches.filter((branch, at) => branch === at).sort((a, b) => fraction[b] - fraction[a]);
  return { colour: (at) => (branches[at] == null ? PALE : (COLOURS[bySize.indexOf(branches[at])] ?? GREY)) };
}

// A dot is a shape where the run has shapes, and else an op. Those whose bytes are not known get a plot of their own.
function addRoofline(parent, run, { title }) {
  const ops = rowsOf(run.details.roofline);
  if (!ops.length) return run.details.roofline.empty;
  const shapes = rowsOf(run.details.shapes).filter((row) => row.flops_per_s > 0);
  const dots = shapes.length
    ? shapes.map((row) => ({ ...row, name: `${row.op_type} ${row.shapes}`, flops_per_byte: row.bytes_per_s && row.flops_per_s / row.bytes_per_s }))
    : ops.map((row) => ({ ...row, name: row.op, time_ps: row.self_time_ps }));
  const [report, thing] = shapes.length ? ["shapes", "shape"] : ["roofline", "op"];
  const share = (own) => {
    const time = own.reduce((sum, dot) => sum + dot.time_ps, 0);
    return `${counted(own.length, thing)} in ${amountText(time, "ps")}${run.op_time_ps ? `, ${amountText(time / run.op_time_ps, "fraction")} of the op time` : ""}`;
  };
  const hints = [
    `Each dot is one ${thing} with known flops, and larger dots take more time.`,
    run.details[report].is_cut && `Shorter ${thing}s are left out.`,
    ops[0].peak_flops_per_s ? "The line is the peak." : "The device's peak is not known.",
  ];
  const body = card(parent, title, hints.filter(Boolean).join(" "), "wide", sqlLink(report, title, run.run));
  const [placed, unplaced] = [dots.filter((dot) => dot.flops_per_byte > 0), dots.filter((dot) => !(dot.flops_per_byte > 0))];
  if (placed.length) {
    body.append(aside(`${share(placed)}.`));
    plotRates(body, title, placed, ops[0], dots[0].time_ps, true);
  }
  if (unplaced.length) {
    body.append(aside(`${share(unplaced)}, against time, since the bytes that they move are not known.`));
    plotRates(body, placed.length ? `${title}, without bytes` : title, unplaced, ops[0], dots[0].time_ps, false);
  }
}

function plotRates(parent, title, shown, { peak_flops_per_s: peak, peak_bytes_per_s: bandwidth }, longest, hasBytes) {
  const xs = shown.map((dot) => (hasBytes ? dot.flops_per_byte : dot.time_ps));
  const dots = {
    form: BUBBLES,
    colour: BLUE,
    xs,
    ys: shown.map((dot) => dot.flops_per_s),
    radii: shown.map((dot) => 3 + 7 * Math.sqrt(dot.time_ps / longest)),
    tip(at) {
      const { name, flops_per_s, time_ps, bound_by, roof_fraction } = shown[at];
      const roof = (roof_fraction ?? peak) != null && `${amountText(roof_fraction ?? flops_per_s / peak, "fraction")} of the ${bound_by ? `${bound_by} roof` : "peak"}`;
      return [name, `${amountText(flops_per_s, "flops_per_s")} for ${amountText(time_ps, "ps")}`, roof];
    },
  };
  const ridge = hasBytes && peak && bandwidth ? [peak / bandwidth] : [];
  const corners = [Math.min(...xs, ...ridge) / 2, ...ridge, Math.max(...xs, ...ridge) * 2];
  const ys = corners.map((intensity) => (ridge.length ? Math.min(peak, intensity * bandwidth) : peak));
  plot(parent, {
    title,
    height: hasBytes ? 280 : 200,
    x: { ...(hasBytes ? { title: "flops per byte" } : { title: "self time", unit: "ps" }), log: true, span: extent(corners) },
    y: { unit: "flops_per_s", log: true },
    series: peak ? [{ form: LINE, colour: RED, xs: corners, ys }, dots] : [dots],
  });
}

const STEP_AXIS = { title: "step", whole: true };
const STEP_PARTS = { compute_ps: BLUE, exposed_communication_ps: ORANGE, copy_ps: GREEN, input_wait_ps: RED, other_idle_ps: GREY };

// A bar is as high as its step is long. One that the step time leaves out is pale, and not split.
function drawSteps(parent, title, rows, { run, details }) {
  const xs = rows.map((row) => row.step);
  const isSplit = (row) => row.is_counted && row.compute_ps != null;
  const parts = [
    ...Object.entries(STEP_PARTS).map(([column, colour]) => [columnTitle(column), colour, (row) => isSplit(row) && row[column]]),
    ["duration", BLUE, (row) => row.is_counted && !isSplit(row) && row.duration_ps],
    ["not counted", PALE, (row) => !row.is_counted && row.duration_ps],
  ];
  const series = parts.filter(([, , value]) => rows.some(value)).map(([name, colour, value]) => ({
    name,
    form: BARS,
    colour,
    xs,
    ys: rows.map((row) => value(row) || null),
    tip(at) {
      const row = rows[at];
      const part = row.is_counted ? isSplit(row) && `${name}: ${amountText(value(row), "ps")}` : "Not counted: it is warm-up, or lacks the wait for the next step.";
      return [stepTitle(row), part, row.slowest_ps && `The slowest device: ${amountText(row.slowest_ps, "ps")}`];
    },
  }));
  const choose = timelineUrl(run, { step: xs[0] }) && ((at) => go("timeline", { run, step: xs[at] }));
  plot(parent, { title, height: 200, x: STEP_AXIS, y: { unit: "ps" }, series, isStacked: true, choose });
  if (details["step-times"].is_cut) parent.append(aside(...prose("Later steps are left out, and the view `step_breakdown` has them.")));
}

function drawJob(parent, title, rows, { run, details }) {
  const windows = rowsOf(details["job-windows"]);
  const stepsText = (first, last) => (first === last ? `step ${first}` : `steps ${first} to ${last}`);
  const line = (name, column, form, colour) => ({
    name,
    form,
    colour,
    xs: rows.map((row) => row.step),
    ys: rows.map((row) => row[column]),
    tip: (at) => [stepsText(rows[at].step, rows[at].last_step), `${name}: ${amountText(rows[at][column], "ps")}`],
  });
  const windowTip = (each) => [`Profiled: ${stepsText(each.first_step, each.last_step)}`, `${amountText(each.step_time_ps, "ps")} a step under the profiler`, each.is_later && `Reason: ${each.reason}`];
  const profiled = {
    name: "under the profiler",
    form: BUBBLES,
    colour: ORANGE,
    xs: windows.map((each) => each.first_step),
    ys: windows.map((each) => each.step_time_ps),
    radii: windows.map(() => 5),
    tip: (at) => windowTip(windows[at]),
  };
  const series = [line("longest", "longest_ps", LINE, GREY), line("step time", "mean_ps", DOTTED_LINE, BLUE), profiled].filter(({ ys }) => ys.some(Boolean));
  // Only the first window has a timeline.
  const markers = windows.map((each) => ({ x: each.first_step, text: `profiled ${each.first_step}–${each.last_step}`, tip: () => windowTip(each), choose: each.is_later ? null : timelineOpener(run) }));
  const [lowest, highest] = extent(series.flatMap(({ ys }) => ys.filter(Boolean)));
  if (series.length) plot(parent, { title, x: STEP_AXIS, y: { unit: "ps", log: highest > LOG_AXIS_FROM * lowest }, series, markers });
  if (windows.length > 1) parent.append(aside(...prose("`profdb report windows` compares the later windows with the first, line by line.")));
}

function drawRanks(parent, title, rows, { run }) {
  const isUnique = (column) => new Set(rows.map((row) => row[column])).size === rows.length;
  const telling = isUnique("host") ? ["host"] : isUnique("device") ? ["device"] : ["host", "device"];
  const names = rows.map((row) => telling.map((column) => row[column]).join(" "));
  const parts = { compute_ps: BLUE, exposed_communication_ps: ORANGE, copy_ps: GREEN, idle_ps: GREY };
  const series = Object.keys(parts).filter((column) => rows.some((row) => row[column])).map((column) => ({
    name: columnTitle(column),
    form: BARS,
    colour: parts[column],
    ys: rows.map((row) => row[column]),
    tip: (at) => [names[at], `${columnTitle(column)}: ${cellText(column, rows[at][column])}`],
  }));
  const lateText = (row) => `The others wait ${amountText(row.late_ps, "ps")} for it (${amountText(row.late_fraction, "fraction")}).`;
  const markers = rows.flatMap((row, x) =>
    row.is_straggler ? { x, text: `straggler: ${names[x]}`, tip: () => [`Straggler: ${names[x]}`, lateText(row), row.doing] } : [],
  );
  const choose = timelineUrl(run, { ranks: "all" }) && ((at) => go("timeline", { run, host: rows[at].host, device: rows[at].device }));
  if (series.length) plot(parent, { title, x: { names }, y: { unit: "ps" }, series, isStacked: true, markers, choose });
  const stacked = timelineUrl(run, { ranks: "all" });
  if (stacked) parent.parentNode.querySelector(".tools").prepend(element("a", { href: stacked }, "Stack their timelines"));
  const lines = rows.map((row, at) => ({ ...row, rank: names[at], remark: row.is_straggler && `Straggler. ${lateText(row)}` }));
  table(parent, {
    id: "ranks",
    title,
    rows: lines.toSorted((a, b) => b.is_straggler - a.is_straggler),
    columns: ["rank", ...Object.keys(parts), "late_ps", "late_fraction"],
    beneath: ["remark", "doing"],
    isMarked: (row) => row.is_straggler,
  });
  if (!markers.length) parent.append(aside("No straggler: no device is clearly later than the rest."));
}

// A fetch can start a step ahead and still end too late, so the verdicts of `report host-ops` come first.
function drawStepDiffs(parent, title, rows, { run, details }) {
  const verdicts = rowsOf(details["host-ops"]);
  const isStarved = (stage) => verdicts.some((row) => row.stage === stage && row.verdict === "starved");
  const isLate = (stage) => stage !== "launch" && isStarved(stage);
  const names = [...new Set(rows.map((row) => row.stage))];
  const lines = names.map((stage) => {
    const own = [...new Set(verdicts.filter((row) => row.stage === stage).map((row) => row.verdict))];
    if (!isStarved(stage)) return [element("b", {}, stage), ` ${own.join(", or ")}.`];
    const why = isLate(stage) ? " starves the device. However early a fetch starts, it ends too late, so it is not drawn as ahead. " : " starves the device. ";
    return [element("b", {}, stage), why, isLate(stage) && exampleLink(run, "input")];
  });
  if (verdicts.length) parent.append(list(lines));
  const stages = names.filter((stage) => !isLate(stage)).map((stage) => rows.filter((row) => row.stage === stage));
  if (!stages.length) return;
  const series = stages.map((own, number) => ({
    name: own[0].stage,
    form: DOTTED_LINE,
    colour: COLOURS[number],
    symbol: SYMBOLS[number % SYMBOLS.length],
    xs: own.map((row) => row.step),
    ys: own.map((row) => row.step_diff),
    tip: (at) => [`step ${own[at].step}`, `${own[at].stage}: ${own[at].step_diff} steps ahead`],
  }));
  plot(parent, { title, height: 200, x: STEP_AXIS, y: { title: "steps ahead", reaches: 1 }, series });
  if (details["step-diffs"].is_cut) parent.append(aside(...prose("Later steps are left out, and the view `host_op_step_diffs` has them.")));
}

function drawMemory(parent, title, rows) {
  const [xs, ys] = [rows.map((row) => row.time_ps), rows.map((row) => row.in_use_bytes)];
  const tip = (at) => [amountText(ys[at], "bytes"), `at ${amountText(xs[at], "ps")}`];
  const peak = ys.indexOf(Math.max(...ys));
  plot(parent, {
    title,
    x: { title: "time", unit: "ps" },
    y: { unit: "bytes" },
    series: [{ form: STAIRS, colour: BLUE, xs, ys, tip }],
    markers: [{ x: xs[peak], text: "peak", figure: amountText(ys[peak], "bytes"), tip: () => tip(peak) }],
  });
}
