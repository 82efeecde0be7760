// The forms that a series takes in a plot.
//
// `draw(points, series, room)` gets points in pixels, each with the `base` that it stands on, and returns shapes.
// `box(point, series, room)` is where a point's mark lies. `room.slot` is the width that one step along x has.

const CIRCLE = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
const SQUARE = (x, y, r) => `M${x - r},${y - r}h${2 * r}v${2 * r}h${-2 * r}z`;
const DIAMOND = (x, y, r) => `M${x - 1.4 * r},${y}L${x},${y - 1.4 * r}L${x + 1.4 * r},${y}L${x},${y + 1.4 * r}z`;
const CROSS = (x, y, r) => `M${x - r},${y - r}L${x + r},${y + r}M${x - r},${y + r}L${x + r},${y - r}`;
const SYMBOLS = [CIRCLE, DIAMOND, SQUARE, CROSS];

// Symbols other than the circle are hollow, so that series with equal values all show.
const symbolPath = (symbol, d, colour) => shape("path", { class: symbol === CIRCLE ? "solid" : "hollow", d, colour });
const around = ({ x, y }, r) => ({ x: x - r, y: y - r, width: 2 * r, height: 2 * r, isRound: true });
const dotRadius = ({ slot }) => clamp(slot / 3, 1.25, 4);

const DOTS = {
  draw(points, { colour, symbol = CIRCLE }, room) {
    return [symbolPath(symbol, points.map(({ x, y }) => symbol(x, y, dotRadius(room))).join(""), colour)];
  },
  box: (point, series, room) => around(point, dotRadius(room) + 2),
};

// A missing value breaks the line.
const LINE = {
  isJoined: true,
  draw(points, { colour }, { slot }) {
    const d = points.map(({ x, y, at }, place) => `${points[place - 1]?.at === at - 1 ? "L" : "M"}${x},${y}`).join("");
    return [shape("path", { class: slot < 4 ? "line thin" : "line", d, colour })];
  },
  box: DOTS.box,
};

const DOTTED_LINE = { ...LINE, draw: (...given) => [...LINE.draw(...given), ...DOTS.draw(...given)] };

// The series has `radii`.
const BUBBLES = {
  draw: (points, { colour, radii }) =>
    points.map(({ x, y, at }) => shape("circle", { class: "bubble", cx: x, cy: y, r: radii[at], colour })),
  box: (point, { radii }) => around(point, radii[point.at]),
};

// Each value holds until the next one.
const STAIRS = {
  isJoined: true,
  draw(points, { colour }) {
    const [first] = points;
    const d = `M${first.x},${first.y}${points.map(({ x, y }) => `H${x}V${y}`).join("")}`;
    const area = shape("path", { class: "area", d: `${d}V${first.base}H${first.x}z`, colour });
    return [area, shape("path", { class: "line thin", d, colour })];
  },
  box: ({ x, y, base, nextX }) => ({ x, y, width: Math.max(nextX - x, 1), height: base - y }),
};

const BARS = {
  draw(points, series, room) {
    const boxes = points.map((point) => BARS.box(point, series, room));
    const d = boxes.map(({ x, y, width, height }) => `M${x},${y}h${width}v${height}h${-width}z`).join("");
    return [shape("path", { class: "solid", d, colour: series.colour })];
  },
  // Thin bars touch, since gaps narrower than a pixel would show as stripes.
  box({ x, y, base }, series, { slot, lane, lanes }) {
    const all = slot < 5 ? slot : Math.min(0.8 * slot, 120);
    return { x: x - all / 2 + (lane * all) / lanes, y: Math.min(y, base), width: all / lanes, height: Math.abs(base - y) };
  },
};
