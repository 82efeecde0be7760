// Shapes, text and colours. page.css gives the colours their values, for light and dark.

const COLOURS = ["blue", "orange", "green", "pink", "sky", "red", "yellow"].map((name) => `var(--${name})`);
const [BLUE, ORANGE, GREEN, , , RED, YELLOW] = COLOURS;
const GREY = "var(--grey)";
const PALE = "var(--pale)";
const LINE_HEIGHT = 16;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const least = (items, cost) => items.reduce((best, item) => (cost(item) < cost(best) ? item : best), items[0]);

function shape(tag, { colour, ...attributes }, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  if (colour) made.style.color = colour;
  made.append(...children);
  return made;
}

const group = (className, shapes) => shape("g", { class: className }, ...shapes);
const label = (text, x, y, anchor = "middle") => shape("text", { x, y, dy: "0.35em", "text-anchor": anchor }, text);

// A canvas measures text without a layout of the page.
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = getComputedStyle(document.documentElement).getPropertyValue("--chart-font");
const textWidth = (text) => ruler.measureText(text).width;
const widest = (texts) => texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);

function fitted(text, width) {
  let kept = shortened(text, 200);
  for (let letters = [...kept].length; textWidth(kept) > width; kept = shortened(text, letters)) {
    letters = Math.min(letters - 1, Math.ceil((letters * width) / textWidth(kept)));
    if (letters < 4) return "";
  }
  return kept;
}

// Near enough to the card's own colour that text on it stays readable.
const tinted = (colour) => `color-mix(in oklab, ${colour} var(--tint), var(--card))`;

function rampColour({ colours, low, high }, value) {
  const place = clamp((value - low) / (high - low), 0, 1) * (colours.length - 1);
  const below = Math.min(Math.floor(place), colours.length - 2);
  return `color-mix(in oklab, ${colours[below]}, ${colours[below + 1]} ${(100 * (place - below)).toFixed(1)}%)`;
}
