// One series of runs over time, its shifts, and its table.

const TRENDS = [
  [["step_time_ps", "Step time"]],
  [["peak_bytes", "Peak memory"], ["requested_bytes", "Memory requested"]],
  [["tokens_per_s", "Tokens per second"], ["samples_per_s", "Samples per second"]],
  [["flops_utilization", "Flops utilization"], ["busy_fraction", "Device busy"]],
];
const RUN_COLUMNS = ["run", "step_time_ps", "peak_bytes", "started_at", "framework", "device_type", "steps", "flops_utilization", "tags"];
const FIRST_SHIFTS = 3;

const HISTORY = {
  title: "History",
  load: () => Promise.all([load("histories"), load("figures")]),

  // The list of runs has enough for a first screen.
  preview(parent) {
    parent.append(aside("Sorting the runs into series, and looking for shifts…"));
    drawHistory(parent, allRuns(), DATA.runs);
  },

  draw(parent, [histories, figures], heading) {
    const choices = histories[0]?.runs.length === DATA.runs.length ? histories : [...histories, allRuns()];
    const series = choices.find(({ title }) => title === chosen("series")) ?? choices[0];
    const options = choices.map((each) => [each.title, seriesTitle(each)]);
    heading.append(choices.length > 1 ? menu("Series", options, series.title, (title) => go("history", { series: title })) : soft(options[0][1]));
    const byRun = new Map(rowsOf(figures).map((row) => [row.run, row]));
    const members = new Set(series.runs);
    drawShifts(parent, series);
    drawHistory(parent, series, DATA.runs.filter(({ run }) => members.has(run)).map((run) => ({ ...byRun.get(run.run), ...run })));
  },
};

const allRuns = () => ({ title: "all runs", runs: DATA.runs.map(({ run }) => run), layers: [], shifts: [], isMixed: true });
const seriesTitle = ({ title, runs, shifts }) => `${title} (${counted(runs.length, "run")}${shifts.length ? `, ${counted(shifts.length, "shift")}` : ""})`;

function drawHistory(parent, series, runs) {
  const charts = cards(parent);
  for (const choices of TRENDS) {
    const found = choices.find(([column]) => runs.some((run) => run[column] != null));
    if (found) drawTrend(charts, series, runs, ...found);
  }
  if (series.layers.length) drawLayers(charts, series);
  const rows = runs.map((run) => ({ ...run, tags: tagsText(run) })).reverse();
  const body = card(charts, "Runs", "The latest first.", "wide", sqlLink("figures", "Runs"));
  table(body, { id: "runs", title: "Runs", rows, columns: RUN_COLUMNS, links: { run: ({ run }) => urlOf("run", { run }) }, first: 25 });
}

const tagsText = (run) => run.tags.map(([key, value]) => `${key}=${value}`).join("  ");
const shiftUnit = (shift) => (shift.base_ps == null ? "bytes" : "ps");
const shiftSize = (shift) => (shift.change == null ? "new" : amountText(shift.change, "change"));

function shiftText(shift) {
  const levels = ["base", "new"].map((side) => amountText(shift[`${side}_${shiftUnit(shift)}`], shiftUnit(shift))).join(" to ");
  const isRequested = shiftUnit(shift) === "bytes" && shift.kind !== "memory";
  const subject = shift.kind === "everything" ? "the whole model" : shift.cause;
  return `${isRequested ? "The memory requested by " : ""}${subject} went from ${levels} (${shiftSize(shift)}).`;
}

function drawShifts(parent, series) {
  if (series.isMixed) return parent.append(aside("Shifts are looked for within a series: the runs of one model on one kind of hardware."));
  if (!series.shifts.length) return parent.append(aside(series.is_searched ? "No shift." : "This series has too few runs to show a shift."));
  const latestFirst = series.shifts.toReversed();
  const recent = cards(parent);
  latestFirst.slice(0, FIRST_SHIFTS).forEach((shift) => drawShift(recent, series, shift));
  const earlier = latestFirst.slice(FIRST_SHIFTS);
  if (!earlier.length) return;
  const folded = element("details", { open: Boolean(chosen("shifts")) }, element("summary", {}, counted(earlier.length, "earlier shift")));
  folded.firstChild.onclick = () => remember({ shifts: folded.open ? null : "all" });
  const inner = cards(parent.appendChild(folded));
  earlier.forEach((shift) => drawShift(inner, series, shift));
}

function drawShift(parent, series, shift) {
  const next = series.shifts[series.shifts.indexOf(shift) + 1];
  const since = series.runs.length - 1 - series.runs.indexOf(shift.run);
  const facts = {
    Why: shift.why,
    "Step time": amountText(shift.step_change, "change"),
    Settings: shift.tags,
    Commits: shift.commits,
    Accepted: shift.accepted,
    Since: next ? `The next shift is at ${next.run}.` : `No further shift in ${counted(since, "run")}.`,
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  const lines = element("dl", {}, ...known.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  const opener = link(`Compare ${shift.diff.base} with ${shift.diff.new}`, "comparison", shift.diff);
  const isWorse = (shift.delta_ps ?? shift.delta_bytes) > 0 && !shift.accepted;
  const made = notice(parent, `Shift at ${shift.run}`, isWorse, paragraph(shiftText(shift)), lines, opener);
  made.classList.add("shift");
  // Selecting a commit to copy it is no click.
  made.addEventListener("click", (event) => event.target !== opener && getSelection().isCollapsed && opener.click());
}

// A shift's size shows only on a chart of what shifted: time, or memory.
function shiftMarkers(series, unit) {
  return series.shifts.map((shift) => ({
    x: series.runs.indexOf(shift.run) - 0.5,
    text: shift.cause,
    figure: unit === shiftUnit(shift) && shiftSize(shift),
    tip: () => [`Shift at ${shift.run}`, shiftText(shift), shift.why],
    choose: () => go("comparison", shift.diff),
  }));
}

function drawTrend(parent, series, runs, column, title) {
  const ys = runs.map((run) => run[column]);
  const unit = unitOf(column);
  const [lowest, highest] = extent(ys.filter((value) => value > 0));
  const tip = (at) => [runs[at].run, runs[at].started_at, amountText(ys[at], unit)];
  plot(card(parent, title, null, "narrow"), {
    title,
    x: { names: runs.map(({ run }) => run) },
    y: { unit, log: highest > LOG_AXIS_FROM * lowest },
    series: [{ form: series.isMixed ? DOTS : DOTTED_LINE, colour: BLUE, ys, tip }],
    markers: shiftMarkers(series, unit),
    choose: (at) => go("run", { run: runs[at].run }),
  });
}

function drawLayers(parent, series) {
  const { unit, runs } = series;
  const [title, what] = unit === "ps" ? ["Time by layer", "Self time"] : ["Memory by layer", "Memory requested"];
  plot(card(parent, title, `${what} per step and device, as measured. Click a bar to see its run.`, "wide"), {
    title,
    height: 280,
    x: { names: runs },
    y: { unit },
    series: series.layers.map(({ name, amounts }, number) => ({
      name,
      form: BARS,
      colour: COLOURS[number] ?? GREY,
      ys: amounts,
      tip: (at) => [runs[at], `${name}: ${amountText(amounts[at], unit)}`],
    })),
    isStacked: true,
    markers: shiftMarkers(series, unit),
    choose: (at) => go("run", { run: runs[at] }),
  });
}
