// What all charts share. The colours are Okabe and Ito's, which colour-blind readers tell apart.

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];
const [BLUE, ORANGE] = COLOURS;
const RED = "#d55e00";
const GREY = "#aab2bd";

// Charts are drawn once their cards have their final widths.
function draw(parent, traces, layout, onClick) {
  const height = layout.height ?? 250;
  const chart = parent.appendChild(element("div", { className: "chart" }));
  chart.style.height = `${height}px`;
  const common = {
    height,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", align: "left", font: { color: "#1c2430" } },
  };
  queueMicrotask(() => {
    if (!chart.isConnected) return;
    Plotly.newPlot(chart, traces, { ...common, ...layout }, { displayModeBar: false, responsive: true });
    if (onClick) chart.on("plotly_click", ({ points }) => onClick(points[0].pointIndex));
  });
}

function axis(title, more) {
  return { title: { text: title, standoff: 6 }, automargin: true, gridcolor: "#edf0f3", zerolinecolor: GREY, ...more };
}

// By position, since Plotly would take a name such as 001 for a number, and merge names that shorten alike.
function namedAxis(names, mostTicks, width, more) {
  const stride = Math.ceil(names.length / mostTicks);
  const tickvals = names.map((_, at) => at).filter((at) => at % stride === 0);
  const ticktext = tickvals.map((at) => label(names[at], width));
  return axis("", { tickvals, ticktext, showgrid: false, zeroline: false, ...more });
}

function logarithmic(values) {
  const dtick = Math.max(...values) > 200 * Math.min(...values) ? undefined : "D2";
  return { type: "log", dtick, exponentformat: "none", minorloglabels: "complete" };
}

const scaled = (values, { divisor }) => values.map((value) => (value == null ? null : value / divisor));
const hover = (texts) => ({ hovertext: texts, hoverinfo: "text" });

function icicle(parent, tree, sizes, texts, hovers, marker) {
  const own = [...sizes];
  const depths = [];
  tree.parent.forEach((above, at) => {
    depths[at] = above == null ? 0 : depths[above] + 1;
    if (above != null) own[above] -= sizes[at];
  });
  const levels = Math.min(Math.max(...depths) + 1, 6);
  const trace = {
    type: "icicle",
    ids: tree.name.map((_, at) => `n${at}`),
    parents: tree.parent.map((above) => (above == null ? "" : `n${above}`)),
    labels: tree.name.map((name) => label(name, 36)),
    values: own.map((size) => Math.max(size, 0)),
    text: texts,
    textinfo: "label+text",
    textposition: "middle center",
    tiling: { orientation: "v" },
    maxdepth: levels,
    marker: { line: { color: "#fff", width: 1 }, ...marker },
    leaf: { opacity: 1 },
    ...hover(hovers),
  };
  const layout = { height: 50 + 56 * Math.max(levels, 3), uniformtext: { minsize: 10, mode: "hide" } };
  draw(parent, [trace], { ...layout, margin: { l: 0, r: 0, t: 24, b: 0 } });
}

function colourBar(title) {
  return { title: { text: title, side: "right" }, thickness: 10, ticksuffix: "%", outlinewidth: 0 };
}
