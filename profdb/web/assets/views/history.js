// One series of runs over time, its shifts, and its table.

const TRENDS = [
  [["step_time_ps", "Step time"]],
  [["peak_bytes", "Peak memory"], ["requested_bytes", "Memory requested"]],
  [["tokens_per_s", "Tokens per second"], ["samples_per_s", "Samples per second"]],
  [["flops_utilization", "Flops utilization"], ["busy_fraction", "Device busy"]],
];
const RUN_COLUMNS = ["run", "step_time_ps", "peak_bytes", "started_at", "framework", "device_type", "steps", "flops_utilization", "tags"];
const FIRST_SHIFTS = 3;

const ALL_RUNS = "all runs";

// A link names a series by one of its runs. Runs come and go, and what is first among the series changes with them.
const HISTORY = {
  title: "History",

  async load() {
    const [histories, figures] = await Promise.all([loadOrSay("histories"), load("figures")]);
    return { histories, figures, runs: DATA.runs };
  },

  // The list of runs has enough for a first screen.
  preview(parent) {
    parent.append(aside("Sorting the runs into series, and looking for shifts…"));
    drawHistory(parent, allRuns(), DATA.runs);
  },

  draw(parent, { histories, figures, runs }, heading) {
    for (const cause of new Set([histories.failed, figures.failed].filter(Boolean))) parent.append(problem(cause));
    const found = histories.failed ? [] : histories;
    const choices = found[0]?.runs.length === runs.length ? found : [...found, allRuns()];
    const named = chosen("series");
    const wanted = named === ALL_RUNS ? choices.at(-1) : found.find((each) => each.runs.includes(named));
    const series = named ? (wanted ?? choices.at(-1)) : (found.find(standingRegression) ?? choices[0]);
    const options = choices.map((each) => [seriesKey(each), seriesTitle(each)]);
    const isLost = named && !wanted && !histories.failed;
    if (isLost) parent.append(problem(`This link is to the series of the run ${named}, ${runNamed(named) ? "which belongs to none" : "and there is no such run any more"}. These are all the runs.`));
    heading.append(choices.length > 1 ? menu("Series", options, seriesKey(series), (key) => go("history", { series: key })) : soft(options[0][1]));
    if (found.length > 1 && (!wanted || series.isMixed)) drawOverview(parent, found, series);
    const byRun = new Map(rowsOf(figures).map((row) => [row.run, row]));
    const members = new Set(series.runs);
    drawShifts(parent, series);
    drawHistory(parent, series, runs.filter(({ run }) => members.has(run)).map((run) => ({ ...byRun.get(run.run), ...run })));
  },
};

const allRuns = () => ({ title: ALL_RUNS, runs: DATA.runs.map(({ run }) => run), layers: [], shifts: [], isMixed: true });
// Old runs are removed first.
const seriesKey = (series) => (series.isMixed ? ALL_RUNS : series.runs.at(-1));
const seriesTitle = ({ title, runs, shifts }) => `${title} (${counted(runs.length, "run")}${shifts.length ? `, ${counted(shifts.length, "shift")}` : ""})`;
const isRegression = (shift) => !shift.accepted && (shiftUnit(shift) === "ps" ? shift.verdict === "slower" : shift.delta_bytes > 0);

// The latest shift in time, or in memory, if it was for the worse. One that was soon undone is none.
function standingRegression({ shifts }) {
  const lasting = shifts.filter(({ status }) => !["undone", "undoing"].includes(status));
  return ["ps", "bytes"].map((unit) => lasting.findLast((shift) => shiftUnit(shift) === unit)).find((shift) => shift && isRegression(shift));
}

// Changed work shows at once, and a change of speed alone only when it has lasted.
function stateText({ runs, shifts, unjudged, unit }) {
  const [further, what] = [shifts.length ? "further " : "", unit === "ps" ? "speed" : "size"];
  if (unjudged.length === runs.length) return `No ${further}change of work. The series has too few runs to show a change of ${what} alone.`;
  const since = shifts.length ? `since ${shifts.at(-1).run}` : `up to ${runs.at(-unjudged.length - 1)}`;
  return `No ${further}shift ${since}. ${unjudged.join(" and ")} are too new to show a change of ${what} alone, which has to last.`;
}

function drawOverview(parent, found, shown) {
  const rows = found.map((series) => {
    const [shift, latest] = [standingRegression(series), series.runs.at(-1)];
    const state = shift ? `Regression at ${shift.run}. ${shiftText(shift)} ${shortened(shift.why, 160)}` : stateText(series);
    return { series: series.title, latest_run: latest, step_time_ps: runNamed(latest).step_time_ps, latest_change: series.latest_change, runs: series.runs.length, state, isWorse: Boolean(shift) };
  });
  const body = card(cards(parent), "Series", `Those with a regression first. The charts below are of ${shown.title}.`, "wide");
  const links = { series: ({ latest_run }) => urlOf("history", { series: latest_run }), latest_run: ({ latest_run }) => urlOf("run", { run: latest_run }) };
  const columns = ["series", "step_time_ps", "latest_change", "latest_run", "runs"];
  const first = Math.max(6, rows.filter(({ isWorse }) => isWorse).length);
  table(body, { id: "overview", title: "Series", rows: rows.toSorted((a, b) => b.isWorse - a.isWorse), columns, beneath: ["state"], links, first, isMarked: ({ isWorse }) => isWorse });
}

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
  const what = shiftUnit(shift) === "ps" ? "time" : "memory requested";
  // Such a cause is no place in the model.
  const isSetting = ["size", "precision", "compile", "graphs", "attention", "hardware"].includes(shift.kind);
  const subject = shift.kind === "memory" ? `The ${shift.cause}` : isSetting ? `With a change of ${shift.cause}, the ${what} of the work that it affects` : `The ${what} in ${shift.cause}`;
  return `${subject} went from ${levels} (${shiftSize(shift)}).`;
}

function drawShifts(parent, series) {
  if (series.isMixed) return parent.append(aside("Shifts are looked for within a series: the runs of one model on one kind of hardware."));
  const [base, latest] = series.runs.slice(-2);
  const sides = { base, new: latest, metric: series.unit === "ps" ? undefined : "memory" };
  const change = series.latest_change != null && `The step time of ${latest} differs from that of ${base} by ${amountText(series.latest_change, "change")}. `;
  parent.append(element("p", { className: "state" }, stateText(series), " ", change, canCompare(sides) && link("Compare the latest two", "comparison", sides)));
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
  const facts = {
    Why: shift.why,
    Line: shift.source_line,
    Also: shift.other_causes,
    Status: { undone: "It was soon undone.", undoing: "It undoes an earlier shift.", "too new": "It is too new to tell whether it lasts." }[shift.status],
    "Step time": amountText(shift.step_change, "change"),
    Settings: shift.tags,
    Commits: shift.commits,
    Accepted: shift.accepted,
    Since: next ? `The next shift is at ${next.run}.` : null,
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  const lines = element("dl", {}, ...known.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  const opener = link(`Compare ${shift.diff.base} with ${shift.diff.new}`, "comparison", shift.diff);
  const made = notice(parent, `Shift at ${shift.run}`, isRegression(shift), paragraph(shiftText(shift)), lines, canCompare(shift.diff) && opener);
  if (!canCompare(shift.diff)) return made.classList.add("shift", "inert");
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
    choose: canCompare(shift.diff) ? () => go("comparison", shift.diff) : null,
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
