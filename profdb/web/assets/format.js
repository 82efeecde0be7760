// Numbers and names as people read them. A test holds the numbers to the very text that model/units.py gives them.

const prefixed = (unit) => ["", "k", "M", "G", "T", "P", "E"].map((prefix) => prefix + unit);
const SCALES = {
  ps: ["ps", "ns", "µs", "ms", "s"],
  bytes: prefixed("B"),
  bytes_per_s: prefixed("B/s"),
  flops: prefixed("flop"),
  flops_per_s: prefixed("flop/s"),
};
const UNIT_OF_NAME = [
  [/(^|_)ps$/, "ps"],
  [/(^|_)bytes_per_s$/, "bytes_per_s"],
  [/(^|_)flops_per_s$/, "flops_per_s"],
  [/(^|_)per_s$/, "per_s"],
  [/(^|_)bytes$|^bytes_accessed$/, "bytes"],
  [/(^|_)flops$/, "flops"],
  [/(^|_)(change|drift)$/, "change"],
  [/(^|_)(fraction|utilization|share)$/, "fraction"],
];
const AGGREGATE = /^(?:sum|min|max|avg|mean|median|any_value|first|last)\((?:\w+\.)?"?(\w+)"?\)$/;
const TICK_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });
const FIXED = [0, 1, 2].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" }),
);

// From the number's exact digits, as Python rounds.
const fixed = (value, digits) => FIXED[digits].format(value.toFixed(40));
const ungrouped = (text) => text.replaceAll(",", "");

function scaleFor(value, unit) {
  let power = 0;
  while (power < SCALES[unit].length - 1 && Math.abs(value) / 1000 ** power >= 999.995) power += 1;
  return { divisor: 1000 ** power, name: SCALES[unit][power] };
}

function amountText(value, unit) {
  if (value == null) return "";
  if (unit === "per_s") return `${fixed(value, Math.abs(value) >= 1000 ? 0 : 2)}/s`;
  if (unit === "change") return Math.abs(value) < 0.0005 ? "0.0%" : `${value > 0 ? "+" : ""}${fixed(100 * value, 1)}%`;
  if (!SCALES[unit]) return value > 0 && value < 0.0005 ? "<0.1%" : `${ungrouped(fixed(100 * value, 1))}%`;
  const { divisor, name } = scaleFor(value, unit);
  return value || unit !== "ps" ? `${fixed(value / divisor, divisor > 1 ? 2 : 0)} ${name}` : "0";
}

const signedText = (value, unit) => (value > 0 && unit !== "change" ? "+" : "") + amountText(value, unit);

// Without the zeros that line up a table's column: `100 µs`, `2.5%`, or a plain number where there is no unit.
function tickText(value, unit) {
  const digits = TICK_DIGITS.format;
  if (!value) return "0";
  if (unit === "per_s") return `${digits(value)}/s`;
  if (!SCALES[unit]) return unit ? `${digits(100 * value)}%` : digits(value);
  const { divisor, name } = scaleFor(value, unit);
  return `${digits(value / divisor)} ${name}`;
}

const innerName = (column) => column.match(AGGREGATE)?.[1] ?? column;
const unitOf = (column) => UNIT_OF_NAME.find(([pattern]) => pattern.test(innerName(column)))?.[1];

function cellText(column, value) {
  if (typeof value !== "number") return String(value ?? "");
  if (!unitOf(column)) return String(Number.isInteger(value) ? value : Math.abs(value) >= 1e5 ? Math.round(value) : +value.toPrecision(5));
  return (/^(delta|net)_/.test(innerName(column)) ? signedText : amountText)(value, unitOf(column));
}

// Every digit, so that two events which start a nanosecond apart do not read the same.
function exactText(column, value) {
  const unit = unitOf(column);
  if (!Number.isInteger(value) || !["ps", "bytes"].includes(unit)) return cellText(column, value);
  if (unit === "bytes") return `${value.toLocaleString("en")} B`;
  const power = Math.min(Math.floor((String(Math.abs(value)).length - 1) / 3), SCALES.ps.length - 1);
  const digits = new Intl.NumberFormat("en", { minimumFractionDigits: power ? 2 : 0, maximumFractionDigits: 3 * power });
  return value ? `${digits.format(`${value}e-${3 * power}`)} ${SCALES.ps[power]}` : "0";
}

const columnTitle = (column) => column.replace(/_ps$/, "").replaceAll("_", " ");
const counted = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

function shortened(text, width) {
  const letters = [...text];
  const half = Math.floor((width - 1) / 2);
  return letters.length <= width ? text : `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}

// Layers differ at the end of their paths.
function shortenedName(text, width) {
  const tail = text.length > width && text.slice(-width).match(/\/.{20,}/su)?.[0];
  return tail ? `…${tail}` : shortened(text, width);
}

// A text is found anywhere in a name, and a glob must match all of it. DuckDB takes the same expression.
function searchPattern(text) {
  const escaped = (part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const translated = text.replace(/\*+|\?|\[(!?)([\w.-]+)\]|[^]/gu, (part, not, letters) => {
    const isOrdered = letters && [...letters.matchAll(/(.)-(.)/g)].every(([, low, high]) => low <= high);
    return part[0] === "*" ? ".*" : part === "?" ? "." : isOrdered ? `[${not && "^"}${letters}]` : escaped(part);
  });
  return /[*?[]/.test(text) ? `${escaped(text)}|^${translated}$` : escaped(text);
}

function matcher(text) {
  const pattern = new RegExp(searchPattern(text), "isu");
  return (name) => pattern.test(name);
}
