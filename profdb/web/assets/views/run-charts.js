// The charts of one run.

const PART_COLOURS = { compute: BLUE, "exposed communication": ORANGE, copy: GREEN };

function drawBreakdown(parent, title, rows) {
  const bars = rows.map(({ part, time_ps, step_fraction }) => {
    const figure = `${amountText(time_ps, "ps")} · ${amountText(step_fraction, "fraction")}`;
    return { name: part, value: time_ps, figure, colour: PART_COLOURS[part] ?? GREY, tip: () => [part, figure] };
  });
  signedBars(parent, { title, unit: "ps", bars });
}

function addTrees(parent, { details: { trees } }, { title }) {
  if (!trees.length) return "No op has a scope, a layer or a category.";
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

// A dot is a shape where the run has shapes, and else an op.
function addRoofline(parent, run, { title }) {
  const ops = rowsOf(run.details.roofline);
  if (!ops.length) return whyEmpty(run, "roofline");
  const { peak_flops_per_s: peak, peak_bytes_per_s: bandwidth } = ops[0];
  const shapes = rowsOf(run.details.shapes).filter((row) => row.flops_per_s > 0 && row.bytes_per_s > 0);
  const all = shapes.length
    ? shapes.map((row) => ({ ...row, name: `${row.op_type} ${row.shapes}`, flops_per_byte: row.flops_per_s / row.bytes_per_s }))
    : ops.map((row) => ({ ...row, name: row.op, time_ps: row.self_time_ps }));
  const placed = all.filter((dot) => dot.flops_per_byte > 0);
  const shown = placed.length ? placed : all;
  const xs = shown.map((dot) => (placed.length ? dot.flops_per_byte : dot.time_ps));
  const dots = {
    form: BUBBLES,
    colour: BLUE,
    xs,
    ys: shown.map((dot) => dot.flops_per_s),
    radii: shown.map((dot) => 3 + 7 * Math.sqrt(dot.time_ps / shown[0].time_ps)),
    tip(at) {
      const { name, flops_per_s, time_ps, bound_by, roof_fraction } = shown[at];
      const roof = roof_fraction != null && `${amountText(roof_fraction, "fraction")} of the ${bound_by ? `${bound_by} roof` : "peak"}`;
      return [name, `${amountText(flops_per_s, "flops_per_s")} for ${amountText(time_ps, "ps")}`, roof];
    },
  };
  const ridge = placed.length && peak && bandwidth ? [peak / bandwidth] : [];
  const corners = [Math.min(...xs, ...ridge) / 2, ...ridge, Math.max(...xs, ...ridge) * 2];
  const ys = corners.map((intensity) => (ridge.length ? Math.min(peak, intensity * bandwidth) : peak));
  const [report, thing] = shapes.length ? ["shapes", "shape"] : ["roofline", "op"];
  const hints = [
    run.details[report].is_cut ? `Only the ${counted(shown.length, thing)} with the most time.` : `Each dot is one ${thing}.`,
    placed.length ? "Larger dots take more time." : "Against time, since the bytes moved are not recorded.",
    peak ? "The line is the peak." : "The device's peak is not known.",
  ];
  plot(card(parent, title, hints.join(" "), "wide", sqlLink(report, title, run.run)), {
    title,
    height: 280,
    x: { ...(placed.length ? { title: "flops per byte" } : { title: "self time", unit: "ps" }), log: true, span: extent(corners) },
    y: { unit: "flops_per_s", log: true },
    series: peak ? [{ form: LINE, colour: RED, xs: corners, ys }, dots] : [dots],
  });
}

const STEP_AXIS = { title: "step", whole: true };

function drawSteps(parent, title, rows, cut) {
  const parts = { duration_ps: BLUE, slowest_ps: RED, input_wait_ps: GREEN, communication_ps: ORANGE };
  const xs = rows.map((row) => row.step);
  const [first, last] = extent(xs);
  const series = Object.keys(parts).filter((column) => rows.some((row) => row[column])).map((column) => ({
    name: columnTitle(column),
    form: last - first >= 40 ? DOTTED_LINE : BARS,
    colour: parts[column],
    xs,
    ys: rows.map((row) => row[column]),
    tip: (at) => [`step ${xs[at]}`, `${columnTitle(column)}: ${cellText(column, rows[at][column])}`],
  }));
  plot(parent, { title, height: 200, x: STEP_AXIS, y: { unit: "ps" }, series });
  if (cut) parent.append(aside(...prose(cut)));
}

function drawRanks(parent, title, rows) {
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
  if (series.length) plot(parent, { title, x: { names }, y: { unit: "ps" }, series, isStacked: true, markers });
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

function drawStepDiffs(parent, title, rows, cut) {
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
  plot(parent, { title, height: 200, x: STEP_AXIS, y: { title: "steps ahead", reaches: 1 }, series });
  if (cut) parent.append(aside(...prose("Later steps are left out, and the view `host_op_step_diffs` has them.")));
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
