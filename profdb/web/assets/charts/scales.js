// From values to pixels. An axis has `names`, or else numbers, which may have a `unit` and be `log` or `whole`.

// Values that lie this many times apart need a logarithmic axis.
const LOG_AXIS_FROM = 50;

const extent = (values) =>
  values.reduce(([low, high], each) => [Math.min(low, each), Math.max(high, each)], [Infinity, -Infinity]);
const isWithin = (value, [low, high]) => value >= low && value <= high;
const counting = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

function scale(axis, [low, high], [start, end]) {
  const [forth, back] = axis.log ? [Math.log, Math.exp] : [Number, Number];
  const slope = (end - start) / (forth(high) - forth(low));
  return {
    pixel: (value) => start + slope * (forth(value) - forth(low)),
    value: (pixel) => back(forth(low) + (pixel - start) / slope),
  };
}

// The span of the values, with a part of it to spare at each end. A zero at either end stays there.
function padded(axis, values, part) {
  const [low, high] = values.length ? extent(values) : [1, 1];
  if (axis.log) {
    const factor = Math.max((high / low) ** part, 1.5);
    return [low / factor, high * factor];
  }
  if (low === high) return [low, low + 1];
  const spare = part * (high - low);
  return [low && low - spare, high && high + spare];
}

// About `most` round values within the span, each with its text.
function ticks(axis, [low, high], most) {
  const values = axis.log && high > 5 * low ? logarithmicTicks(low, high, most) : evenTicks(axis, low, high, most);
  return values.map((value) => ({ value, text: tickText(value, axis.unit) }));
}

function evenTicks(axis, low, high, most) {
  const finest = Math.max((high - low) / Math.max(most, 2), axis.whole || SCALES[axis.unit] ? 1 : 0);
  const decade = 10 ** Math.floor(Math.log10(finest));
  const step = decade * [1, 2, 5, 10].find((digit) => digit * decade >= finest);
  return counting(Math.ceil(low / step), Math.floor(high / step)).map((count) => count * step);
}

function logarithmicTicks(low, high, most) {
  const powers = counting(Math.floor(Math.log10(low)), Math.floor(Math.log10(high)));
  const multiples = (digits) => powers.flatMap((power) => digits.map((digit) => digit * 10 ** power));
  const within = (digits) => multiples(digits).filter((value) => isWithin(value, [low, high]));
  const [fine, decades] = [within([1, 2, 5]), within([1])];
  if (fine.length <= most || decades.length < 2) return fine;
  return decades.filter((_, at) => at % Math.ceil(decades.length / Math.max(most, 2)) === 0);
}

// As many names as fit side by side, from the first that has room to its left.
function nameTicks(names, [low, high], [left, right]) {
  const [slot, gap] = [(right - left) / (high - low), 10];
  const places = counting(Math.ceil(low), Math.floor(high));
  const room = Math.max(slot - gap, 120);
  const needed = Math.min(widest(places.map((at) => shortened(names[at], 60))), room);
  const stride = Math.ceil((needed + gap) / slot - 1e-6);
  const roomy = places.filter((at) => left + slot * (at - low) >= needed / 2);
  return roomy.filter((_, at) => at % stride === 0).map((value) => ({ value, text: fitted(names[value], room) }));
}

// The ticks' texts along the bottom, moved in from the chart's edges, and without any that would then overlap.
function bottomLabels(along, x, y, width) {
  let taken = -Infinity;
  return along.flatMap(({ value, text }) => {
    const half = textWidth(text) / 2;
    const middle = clamp(x.pixel(value), half, width - half - 1);
    if (middle - half < taken + 4) return [];
    taken = middle + half;
    return label(text, middle, y);
  });
}

const gridLine = (value, ends) => shape("line", { class: value === 0 ? "axis" : "grid", ...ends });
const upright = (x, y1, y2) => ({ x1: x, x2: x, y1, y2 });
