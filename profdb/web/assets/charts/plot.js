// Series against two axes. Dragging across a plot zooms into that part of x.
//
// The axes `x` and `y` (see scales.js) may have a `title`, and x a `span`. A linear y shows zero, and what it `reaches`.
// A series has a `form` (see series.js), a `colour`, `ys`, and `xs` unless x has names. With a `name` it is in the legend,
// and with `tip(at)` its points are marks. `choose(at)` answers a click on one.
// A marker is a dashed line at `x`, with a `text` that may be shortened, a `figure` that may not, `tip()` and `choose()`.

const MARKER_LANES = 3;

function plot(parent, { title, height = 240, x: across, y: up, series, isStacked, markers = [], choose }) {
  const hidden = new Set();
  const hasSlots = across.names || across.whole;
  const xs = across.names ? [0, across.names.length - 1] : series.flatMap((each) => each.xs);
  const [first, last] = extent(xs);
  const fullSpan = hasSlots ? [first - 0.5, last + 0.5] : (across.span ?? padded(across, xs, 0));
  let span = fullSpan;

  const reset = element("button", { className: "reset", hidden: true }, "Zoom out");
  const named = series.filter((each) => each.name != null);
  parent.append(element("div", { className: "legend" }, ...legend(named, hidden, () => view.redraw()), reset));
  const view = chart(parent, title, height, draw);
  reset.onclick = () => {
    zoom(fullSpan);
    view.focus();
  };

  function zoom(wanted) {
    span = wanted;
    reset.hidden = span === fullSpan;
    view.redraw();
  }

  function drag(x, from, to) {
    const ends = [from, to].map((pixel) => clamp(x.value(pixel), ...span));
    const [low, high] = hasSlots ? [Math.ceil(ends[0]) - 0.5, Math.floor(ends[1]) + 0.5] : ends;
    if (high - low > 1e-9 * Math.abs(high)) zoom([low, high]);
  }

  function draw(width) {
    const visible = series.filter((each) => !hidden.has(each));
    const layers = pointsInSpan(visible, span, up, isStacked);
    const heights = [...layers.flat().map((point) => point.y), ...(up.log ? [] : [0, up.reaches ?? 0])];
    const ySpan = padded(up, heights, 0.06);
    const bottom = height - (across.title ? 40 : 22);
    const yTicks = ticks(up, ySpan, bottom / 32);
    const left = Math.ceil(widest(yTicks.map((tick) => tick.text))) + 8 + (up.title ? LINE_HEIGHT + 4 : 0);
    const right = width - 4;
    const x = scale(across, span, [left, right]);
    const notes = placeMarkers(markers.filter((marker) => isWithin(marker.x, span)), x, left, right);
    const top = 8 + LINE_HEIGHT * Math.max(0, ...notes.map((note) => note.lane + 1));
    const y = scale(up, ySpan, [bottom, top]);
    const xTicks = across.names ? nameTicks(across.names, span, [left, right]) : ticks(across, span, (right - left) / 60);

    const drawn = visible.map((each, lane) => {
      const slot = hasSlots ? x.pixel(1) - x.pixel(0) : Infinity;
      const room = { slot, ...(isStacked ? { lane: 0, lanes: 1 } : { lane, lanes: visible.length }) };
      const points = layers[lane].map((point, place, all) => ({
        at: point.at,
        x: x.pixel(point.x),
        nextX: Math.min(x.pixel((all[place + 1] ?? point).x), right),
        y: y.pixel(point.y),
        base: up.log ? bottom : y.pixel(point.base),
      }));
      const marks = points.filter((point) => each.tip && isWithin(point.x, [left - 0.5, right + 0.5])).map((point) => ({
        ...each.form.box(point, each, room),
        key: `${series.indexOf(each)} ${point.at}`,
        tip: () => each.tip(point.at),
        choose: choose && (() => choose(point.at)),
      }));
      return { shapes: points.length ? each.form.draw(points, each, room) : [], marks: marks.sort((a, b) => a.x - b.x) };
    });

    // An inner svg cuts off what a zoom leaves outside.
    const pane = { x: left, y: 0, width: right - left, height };
    const notch = ({ value }) => shape("line", { class: "axis", ...upright(x.pixel(value), bottom, bottom + 4) });
    const rows = drawn.map(({ marks }) => marks);
    return {
      shapes: [
        ...yTicks.map(({ value }) => gridLine(value, { x1: left, x2: right, y1: y.pixel(value), y2: y.pixel(value) })),
        ...xTicks.map(hasSlots ? notch : ({ value }) => gridLine(value, upright(x.pixel(value), top, bottom))),
        group("y-ticks", yTicks.map(({ value, text }) => label(text, left - 6, y.pixel(value), "end"))),
        group("x-ticks", bottomLabels(xTicks, x, bottom + 13, width)),
        ...axisTitles(across, up, (left + right) / 2, (top + bottom) / 2, height),
        shape("svg", { class: "series", ...pane, viewBox: Object.values(pane).join(" ") }, ...drawn.flatMap(({ shapes }) => shapes)),
        ...notes.toSorted((a, b) => b.lane - a.lane).map((note) => markerShape(note, top, bottom)),
      ],
      rows: [notes.map((note) => markerMark(note, top)), ...(isStacked ? rows.toReversed() : rows)],
      first: rows[0]?.[0],
      drag: (from, to) => drag(x, from, to),
    };
  }
}

// For each series. A line keeps the next point beyond each end, so that it runs to the edge.
function pointsInSpan(series, [low, high], up, isStacked) {
  const stack = [];
  return series.map(({ xs, ys, form }) => {
    const points = ys.flatMap((value, at) => {
      if (value == null || (up.log && value <= 0)) return [];
      const base = isStacked ? (stack[at] ?? 0) : 0;
      stack[at] = base + value;
      return { at, x: xs?.[at] ?? at, y: base + value, base };
    });
    const beside = (place, side) => (form.isJoined && points[place + side]) || points[place];
    return points.filter((_, place) => beside(place, 1).x >= low && beside(place, -1).x <= high);
  });
}

function axisTitles(across, up, middleX, middleY, height) {
  const titles = [];
  if (across.title) titles.push(label(across.title, middleX, height - 8));
  if (up.title) titles.push(shape("g", { transform: `translate(8 ${middleY}) rotate(-90)` }, label(up.title, 0, 0)));
  return titles;
}

// Each text takes the first lane that is free above the plot, the latest first. Without one, only its tooltip has it.
function placeMarkers(markers, x, left, right) {
  const freeUpTo = Array(MARKER_LANES).fill(Infinity);
  const placed = markers.toSorted((a, b) => b.x - a.x).map((marker) => {
    const pixel = x.pixel(marker.x);
    const figure = marker.figure ? ` ${marker.figure}` : "";
    const room = Math.min(Math.max(pixel - left, right - pixel) - 4, 260);
    const text = fitted(marker.text, room - textWidth(figure)) + figure;
    const length = textWidth(text);
    const start = pixel - 4 - length >= left ? pixel - 4 - length : pixel + 4;
    const lane = freeUpTo.findIndex((end) => Math.max(start + length, pixel) < end);
    if (lane >= 0) freeUpTo[lane] = Math.min(start, pixel) - 8;
    return { marker, pixel, text, start, lane };
  });
  return placed.reverse();
}

function markerShape({ pixel, text, start, lane }, top, bottom) {
  const y = top - LINE_HEIGHT * (lane + 1);
  const line = shape("line", upright(pixel, y, bottom));
  return group("marker", lane < 0 ? [line] : [line, label(text, start, y + 6, "start")]);
}

function markerMark({ marker, pixel }, top) {
  return { x: pixel - 3, y: top - LINE_HEIGHT, width: 6, height: LINE_HEIGHT, key: marker, tip: marker.tip, choose: marker.choose };
}
