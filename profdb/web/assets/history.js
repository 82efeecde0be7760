// The runs over time, and their table.

const TRENDS = [
  [["step_time_ps", "Step time"]],
  [["peak_bytes", "Peak memory"], ["requested_bytes", "Memory requested"]],
  [["flops_utilization", "Flops utilization"], ["busy_fraction", "Device busy"]],
];
let runLines = [];

function showHistory(chosen) {
  const history = DATA.histories[chosen];
  const titles = DATA.histories.map((each) => `${each.title} (${each.runs.length} runs)`);
  const choice = titles.length > 1 ? menu("History", titles, chosen, showHistory) : soft(titles[0]);
  const parent = section("history", "History", choice);
  const notices = cards(parent);
  history.shifts.slice(-6).forEach((shift) => notice(notices, `Shift at ${shift.run}`, shiftText(shift), isWorse(shift)));
  const runs = history.runs.map((name) => RUNS.get(name));
  const charts = cards(parent);
  for (const choices of TRENDS) {
    const found = choices.find(([column]) => runs.some((run) => run[column] != null));
    if (found) drawTrend(charts, history, runs, ...found);
  }
  if (history.layers.length) drawLayers(charts, history);
  showRunTable(charts);
}

const isWorse = (shift) => (shift.delta_ps ?? shift.delta_bytes) > 0;
const shiftSize = (shift) => (shift.change == null ? "new" : signedText(shift.change));

function shiftText(shift) {
  const unit = shift.base_ps == null ? "bytes" : "ps";
  const levels = ["base", "new"].map((side) => amountText(shift[`${side}_${unit}`], unit)).join(" to ");
  const tags = shift.tags ? ` Tags that changed: ${shift.tags}.` : "";
  return `${shift.cause} went from ${levels} (${shiftSize(shift)}).${shift.why ? ` Why: ${shift.why}.` : ""}${tags}`;
}

// A shift's size shows only on a chart of what shifted: time, or memory.
function shiftMarkers(history, showsTime) {
  return history.shifts.map((shift) => ({
    x: history.runs.indexOf(shift.run) - 0.5,
    text: shift.cause,
    figure: showsTime === (shift.base_ps != null) && shiftSize(shift),
    tip: () => [`Shift at ${shift.run}`, shiftText(shift)],
  }));
}

function drawTrend(parent, history, runs, column, title) {
  const ys = runs.map((run) => run[column]);
  const unit = unitOf(column);
  const [lowest, highest] = extent(ys.filter((value) => value > 0));
  const tip = (at) => [runs[at].run, runs[at].started_at, amountText(ys[at], unit)];
  plot(card(parent, title, null, "narrow"), {
    title,
    x: { names: history.runs },
    y: { unit, log: highest > 50 * lowest },
    series: [{ form: history.mixed ? DOTS : DOTTED_LINE, colour: BLUE, ys, tip }],
    markers: shiftMarkers(history, unit !== "bytes"),
    choose: (at) => pickRun(history.runs[at]),
  });
}

function drawLayers(parent, history) {
  const title = "Time by layer";
  const hint = "Self time per step and device, as measured. Click a bar to see its run.";
  plot(card(parent, title, hint, "wide"), {
    title,
    height: 280,
    x: { names: history.runs },
    y: { unit: "ps" },
    series: history.layers.map(({ name, time_ps }, number) => ({
      name,
      form: BARS,
      colour: COLOURS[number] ?? GREY,
      ys: time_ps,
      tip: (at) => [history.runs[at], `${name}: ${amountText(time_ps[at], "ps")}`],
    })),
    isStacked: true,
    markers: shiftMarkers(history, true),
    choose: (at) => pickRun(history.runs[at]),
  });
}

const tagsText = (run) => run.tags.map(({ key, value }) => `${key}=${value}`).join("  ");

function showRunTable(parent) {
  const filter = element("input", { type: "search", placeholder: "Filter by name or tag", ariaLabel: "Filter" });
  const rows = DATA.runs.map((run) => ({ ...run, tags: tagsText(run) })).reverse();
  const columns = ["run", "started_at", "framework", "device_type", "steps", "step_time_ps", "peak_bytes"];
  const body = card(parent, "Runs", "Click a heading to sort, or a row to see its run.", "wide", filter);
  runLines = table(body, rows, [...columns, "flops_utilization", "tags"]);
  for (const { row, line } of runLines) {
    line.classList.add("pickable");
    line.onclick = () => pickRun(row.run);
  }
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(" ");
    for (const { line } of runLines) {
      const text = [...line.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      line.hidden = !words.every((word) => text.includes(word));
    }
  };
}
