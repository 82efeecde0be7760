// Numbers and names as people read them.

const prefixed = (unit) => ["", "k", "M", "G", "T", "P", "E"].map((prefix) => prefix + unit);
const UNITS = {
  ps: ["ps", "ns", "µs", "ms", "s"],
  bytes: prefixed("B"),
  flops: prefixed("flop"),
  flops_per_s: prefixed("flop/s"),
};

const TICK_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });

function scaleFor(value, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(value), 1)) / 3), UNITS[unit].length - 1);
  return { divisor: 1000 ** power, name: UNITS[unit][power] };
}

function amountText(value, unit) {
  if (value == null) return "";
  if (!UNITS[unit]) return value > 0 && value < 0.0005 ? "<0.1%" : `${(100 * value).toFixed(1)}%`;
  const { divisor, name } = scaleFor(value, unit);
  return value ? `${(value / divisor).toFixed(divisor > 1 ? 2 : 0)} ${name}` : "0";
}

function signedText(value, unit) {
  if (!UNITS[unit] && Math.abs(value) < 0.0005) return "0.0%";
  return (value > 0 ? "+" : "") + amountText(value, unit);
}

// Without the zeros that line up a table's column: `100 µs`, `2.5%`, or a plain number where there is no unit.
function tickText(value, unit) {
  const digits = TICK_DIGITS.format;
  if (!value) return "0";
  if (!UNITS[unit]) return unit ? `${digits(100 * value)}%` : digits(value);
  const { divisor, name } = scaleFor(value, unit);
  return `${digits(value / divisor)} ${name}`;
}

function unitOf(column) {
  return column.match(/(?:^|_)(ps|bytes|flops_per_s|flops|fraction|utilization)$/)?.[1];
}

function cellText(column, value) {
  if (unitOf(column)) return amountText(value, unitOf(column));
  return typeof value === "number" ? value.toLocaleString("en") : (value ?? "");
}

const columnTitle = (column) => column.replace(/_ps$/, "").replaceAll("_", " ");

function shortened(text, width) {
  const letters = [...text];
  const half = Math.floor((width - 1) / 2);
  return letters.length <= width ? text : `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}
