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
    if (found) drawTrend(card(charts, found[1], null, "narrow"), history, runs, found[0]);
  }
  if (history.layers.length) {
    const hint = "Self time per step and device, as measured. Click a bar to see its run.";
    drawLayers(card(charts, "Time by layer", hint, "wide"), history);
  }
  showRunTable(charts);
}

const isWorse = (shift) => (shift.delta_ps ?? shift.delta_bytes) > 0;
const shiftSize = (shift) => (shift.change == null ? "new" : signedText(shift.change));

function shiftText(shift) {
  const unit = shift.base_ps == null ? "bytes" : "ps";
  const levels = ["base", "new"].map((side) => amountText(shift[`${side}_${unit}`], unit)).join(" to ");
  const tags = shift.tags ? ` Tags that changed: ${shift.tags}.` : "";
  return `${shift.cause} went from ${levels} (${shiftSize(shift)}), and stayed there.${tags}`;
}

function shiftMarks(history, showsTime) {
  const places = history.shifts.map((shift) => history.runs.indexOf(shift.run) - 0.5);
  const line = { color: RED, width: 1.5, dash: "dash" };
  return {
    shapes: places.map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line })),
    annotations: history.shifts.map((shift, at) => ({
      x: places[at],
      y: 1 - 0.1 * (at % 3),
      yref: "paper",
      xanchor: "right",
      yanchor: "top",
      showarrow: false,
      bgcolor: "rgba(255,255,255,0.85)",
      font: { color: RED },
      text: label(shift.cause, 24) + (showsTime === (shift.base_ps != null) ? ` ${shiftSize(shift)}` : ""),
    })),
  };
}

function drawTrend(parent, history, runs, column) {
  const values = runs.map((run) => run[column]);
  const unit = unitOf(column);
  const scale = scaleFor(values, unit);
  const y = scaled(values, scale);
  const positive = y.filter((value) => value > 0);
  const highest = Math.max(...positive);
  const trace = {
    y,
    mode: history.mixed ? "markers" : "lines+markers",
    marker: { color: BLUE, size: runs.length > 60 ? 4 : 8 },
    ...hover(runs.map((run) => `${label(run.run)}<br>${run.started_at}<br>${label(amountText(run[column], unit))}`)),
  };
  const range = highest > 50 * Math.min(...positive) ? { type: "log", dtick: 1 } : { range: [0, 1.2 * highest] };
  const layout = { xaxis: namedAxis(history.runs, 6, runs.length > 3 ? 14 : 28), yaxis: axis(scale.name, range), ...shiftMarks(history, unit !== "bytes") };
  draw(parent, [trace], layout, (at) => pickRun(history.runs[at]));
}

function drawLayers(parent, history) {
  const totals = history.runs.map((_, at) => history.layers.reduce((sum, layer) => sum + layer.time_ps[at], 0));
  const scale = scaleFor(totals, "ps");
  const traces = history.layers.map(({ name, time_ps }, number) => ({
    type: "bar",
    name: label(name, 40),
    y: scaled(time_ps, scale),
    marker: { color: COLOURS[number] ?? GREY },
    ...hover(time_ps.map((time, at) => `${label(history.runs[at])}<br>${label(name)}: ${amountText(time, "ps")}`)),
  }));
  const axes = { xaxis: namedAxis(history.runs, 16, 24), yaxis: axis(scale.name) };
  const layout = { height: 300, barmode: "stack", showlegend: true, ...axes, ...shiftMarks(history, true) };
  draw(parent, traces, layout, (at) => pickRun(history.runs[at]));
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
