// One drawing of a timeline: its lanes within a span of time.
//
// `isDimmed(bar)` fades a bar, `colourOf(bar)` may overrule its style, `remarkOn(bar)` adds to its tooltip,
// and `choose(bar)` answers a click on it.
// The drawing is one for `chart`, and has its `span` and scale `x`, the `axis` above it, and the `styles` for a legend too.

const LANE_HEIGHT = 17;
const PATH_HEIGHT = 5;
const TITLE_HEIGHT = 24;
const TRACK_GAP = 6;
const NAMES_WIDTH = 150;
const NARROW_WIDTH = 560;
// More lines than these would hide the bars. Then only the bar under the pointer, and the chosen one, have theirs.
const MOST_LAUNCH_LINES = 120;
const THINNEST_BAR = 0.4;
const THINNEST_MATCH = 1.5;
const NARROWEST_LABEL = 26;

function timelinePicture(width, { panels, lanes, span, chosenKey, isSearch, isDimmed, colourOf, remarkOn, choose }) {
  const left = width < NARROW_WIDTH ? 0 : NAMES_WIDTH;
  const x = scale({}, span, [left, width]);
  const pixel = (time) => clamp(x.pixel(time), left, width);
  const { tops, names, extents, height } = timelineLayout(panels, lanes, left, width);
  const [outlines, styles, labels] = [new Map(), new Map(), []];

  const rows = lanes.map((lane) => {
    const [y, barHeight] = [tops.get(lane), lane.kind === "path" ? PATH_HEIGHT - 2 : LANE_HEIGHT - 1];
    return lane.bars.filter((bar) => bar.until > span[0] && bar.since < span[1]).map((bar) => {
      const [from, room] = [pixel(bar.since), pixel(bar.until) - pixel(bar.since)];
      // A bar of several events is as wide as they are together, so that an almost idle stream looks it.
      const filled = bar.count ? room * Math.min(bar.busy / (bar.until - bar.since), 1) : room - (room > 4 && lane.kind !== "path" ? 1 : 0);
      const [styleName, colour] = colourOf?.(bar) ?? barStyle(bar);
      const isFaded = Boolean(isDimmed?.(bar));
      const look = `${isFaded} ${colour}`;
      if (!outlines.has(look)) outlines.set(look, { colour, isFaded, isPath: lane.kind === "path", boxes: [] });
      outlines.get(look).boxes.push(`M${from.toFixed(2)},${y}h${Math.max(filled, isSearch && !isFaded ? THINNEST_MATCH : THINNEST_BAR).toFixed(2)}v${barHeight}H${from.toFixed(2)}z`);
      if (styleName) styles.set(styleName, colour);
      const text = room >= NARROWEST_LABEL && startOf(barLabel(bar), room - 7);
      if (text) labels.push(shape("text", { x: from + 3, y: y + barHeight / 2, dy: "0.35em", class: isFaded ? "faded" : "" }, text));
      return { x: from, y, width: Math.max(room, 1), height: barHeight, key: bar.key, bar, tip: () => [...barLines(bar), remarkOn?.(bar)], choose: () => choose(bar) };
    });
  });

  const marks = rows.flat();
  const threads = new Map(lanes.filter(({ kind, device }) => kind === "event" && device === "CPU").map((lane) => [`${lane.panel} ${lane.track} ${lane.depth}`, lane]));
  const launchLane = ({ lane, launch_track, launch_depth }) => threads.get(`${lane.panel} ${launch_track} ${launch_depth}`);
  const launched = marks.filter(({ bar }) => bar.launch != null && launchLane(bar));
  const line = ({ bar, y }) => `M${x.pixel(bar.launch).toFixed(1)},${tops.get(launchLane(bar))}L${x.pixel(bar.since).toFixed(1)},${y + LANE_HEIGHT - 1}`;
  const pane = { x: left, y: 0, width: width - left, height };
  const lines = (className, its) => shape("svg", { ...pane, viewBox: Object.values(pane).join(" ") }, shape("path", { class: className, d: its.map(line).join("") }));
  const joinedTo = (mark) => launched.filter((each) => each === mark || (each.bar.launch === mark?.bar.since && launchLane(each.bar) === mark.bar.lane));
  const deviceEvents = marks.reduce((sum, { bar }) => sum + (bar.lane.kind === "event" && bar.lane.device !== "CPU" ? (bar.count ?? 1) : 0), 0);
  const picked = marks.find((mark) => mark.key === chosenKey);
  const frames = panels.flatMap(({ marked }, at) => {
    if (!marked || !extents[at] || marked[1] < span[0] || marked[0] > span[1]) return [];
    const [from, to] = marked.map(pixel);
    return shape("rect", { class: "example", x: from, width: Math.max(to - from, 2), y: extents[at][0], height: extents[at][1] - extents[at][0] });
  });
  const along = timeTicks(span, (width - left) / 85);

  return {
    x,
    span,
    height,
    rows,
    reach: 3,
    isPanned: true,
    first: picked,
    styles,
    axis: group("x-ticks", bottomLabels(along, x, 9, width)),
    emphasis: (mark) => [lines("launch chosen", joinedTo(mark))],
    shapes: [
      ...along.map(({ value }) => shape("line", { class: "grid", ...upright(x.pixel(value), 0, height) })),
      ...names,
      group("series", [...outlines.values()].map(({ colour, isFaded, isPath, boxes }) =>
        shape("path", { class: `solid ${isFaded ? "faded" : ""}`, d: boxes.join(""), colour: isPath ? colour : tinted(colour) }))),
      lines("launch", deviceEvents <= MOST_LAUNCH_LINES ? launched.filter(({ bar }) => !isDimmed?.(bar)) : []),
      group("bar-labels", labels),
      ...frames,
      ...(picked ? [lines("launch chosen", joinedTo(picked)), shape("rect", { class: "picked", x: picked.x, y: picked.y, width: picked.width, height: picked.height })] : []),
    ],
  };
}

// Where each lane lies, the names beside or above the lanes, and each panel's top and bottom.
function timelineLayout(panels, lanes, left, width) {
  const [tops, names, extents] = [new Map(), [], []];
  const rule = (y, className) => shape("line", { class: className, x1: 0, x2: width, y1: y, y2: y });
  const named = (text, y, room, className) => group(className, [label(fitted(text, room - 4), 2, y, "start")]);
  let y = 0;
  lanes.forEach((lane, at) => {
    const before = lanes[at - 1];
    const opensPanel = before?.panel !== lane.panel;
    if (opensPanel || before.device !== lane.device) {
      const title = opensPanel ? panelTitle(panels, lane.panel) : lane.device === "CPU" ? "Host threads" : lane.device;
      if (at) names.push(rule((y += TRACK_GAP), "axis"));
      names.push(named(title, y + TITLE_HEIGHT / 2, width, "titles"));
      y += TITLE_HEIGHT;
      if (opensPanel) extents[lane.panel] = [y, y];
    } else if (trackKey(before) !== trackKey(lane)) {
      y += TRACK_GAP;
      names.push(rule(y - TRACK_GAP / 2, "grid"));
    }
    if (lane.track == null && left) names.push(named(lane.kind === "step" ? "steps" : "idle", y + LANE_HEIGHT / 2, left, "tracks"));
    if (lane.track != null && (!before || trackKey(before) !== trackKey(lane))) {
      names.push(named(lane.track || "(unnamed)", y + LANE_HEIGHT / 2, left ? left - 8 : width, "tracks"));
      if (!left) y += LANE_HEIGHT;
    }
    tops.set(lane, y);
    y += lane.kind === "path" ? PATH_HEIGHT : LANE_HEIGHT;
    extents[lane.panel][1] = y;
  });
  return { tops, names, extents, height: Math.max(y, LANE_HEIGHT) + 2 };
}

function panelTitle(panels, at) {
  const panel = panels[at];
  const isPair = new Set(panels.map(({ run }) => run)).size > 1;
  if (panels.length === 1) return deviceTitle(panel);
  return [isPair ? panel.run : deviceTitle(panel), panel.remark ?? stepTitle(panel)].join(" · ");
}

// Far into a step, ticks need more digits than the usual unit gives room for.
function timeTicks(span, most) {
  const found = ticks({ unit: "ps" }, span, most);
  return found.length && widest(found.map(({ text }) => text)) > 90 ? ticks({ unit: "ps" }, span, most / 1.5) : found;
}

// A kernel's name tells most at its start.
function startOf(text, width) {
  let letters = [...text.slice(0, Math.ceil(width / 3))];
  if (letters.length === [...text].length && textWidth(text) <= width) return text;
  for (let needed; (needed = textWidth(`${letters.join("")}…`)) > width && letters.length; ) {
    letters = letters.slice(0, Math.min(letters.length - 1, Math.ceil((letters.length * width) / needed)));
  }
  return letters.length < 3 ? "" : `${letters.join("")}…`;
}
