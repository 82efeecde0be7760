// What every chart shares: it follows its card's width, and its marks answer to mouse, touch and keys.
//
// `draw(width)` returns `shapes` to show, and `rows` of marks from top to bottom. A mark is a box (x, y, width, height)
// with a `key` that names it in every drawing, `tip()` for its tooltip's lines, and perhaps `choose()`. Marks are not
// elements: the chart is one tab stop that outlives its drawings, and thousands of bars can be one path.
// A drawing may name the `first` mark for the keys, and take `drag(from, to)` across it: with Shift, if it `isPanned`.
// It may have a `height` and a `reach` of its own, and shapes for the `emphasis(mark)` of the mark that is read.

const REACH = 20;
const SHORTEST_DRAG = 8;

// Negative where two boxes overlap.
const gapAcross = (a, b) => Math.max(a.x, b.x) - Math.min(a.x + a.width, b.x + b.width);
const gapDown = (a, b) => Math.max(a.y, b.y) - Math.min(a.y + a.height, b.y + b.height);

function markAt(marks, { x, y }, reach = REACH) {
  const spot = { x, y, width: 0, height: 0 };
  const gap = (mark) => Math.hypot(gapAcross(mark, spot), gapDown(mark, spot));
  // Among dots that overlap, the one with the nearest middle.
  const offCentre = (mark) => Math.hypot(mark.x + mark.width / 2 - x, mark.y + mark.height / 2 - y);
  const near = marks.filter((mark) => gapDown(mark, spot) <= reach);
  const found = least(near, (mark) => gap(mark) + offCentre(mark) / 1e4);
  return found && gap(found) <= reach ? found : null;
}

function markAfterKey(rows, mark, { key, shiftKey }) {
  const level = rows.findIndex((row) => row.includes(mark));
  const row = rows[level];
  const stride = shiftKey ? 10 : 1;
  const along = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity }[key];
  if (along) return row[clamp(row.indexOf(mark) + along, 0, row.length - 1)];
  const next = rows[level + { ArrowUp: -1, ArrowDown: 1 }[key]];
  return next && least(next, (other) => gapAcross(mark, other));
}

function chart(parent, title, height, draw) {
  const [picture, outline, band] = [group("", []), shape("rect", { class: "outline" }), shape("rect", { class: "band", height })];
  const emphasis = group("", []);
  const svg = shape("svg", { height, "aria-hidden": true }, picture, emphasis, band, outline);
  const tooltip = element("div", { className: "tooltip", role: "status" });
  const frame = element("div", { className: "chart", tabIndex: 0, role: "application", ariaLabel: title }, svg, tooltip);
  frame.ariaDescription = "A chart. The arrow keys move between its marks, and Enter chooses one.";
  let [drawing, rows, marks] = [{}, [], []];
  let currentKey, shown, pressed;

  const current = () => marks.find((mark) => mark.key === currentKey) ?? drawing.first ?? marks[0];
  const place = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const hasMoved = (to) => pressed && Math.abs(to.x - pressed.x) >= SHORTEST_DRAG;
  const isDrag = (to) => hasMoved(to) && pressed.byMouse && drawing.drag && (pressed.withShift || !drawing.isPanned);

  function show(mark, near, hint) {
    shown = mark;
    outline.style.display = mark ? "" : "none";
    frame.classList.toggle("choosable", Boolean(mark?.choose));
    emphasis.replaceChildren(...((mark && drawing.emphasis?.(mark)) || []));
    if (!mark) return tooltip.replaceChildren();
    currentKey = mark.key;
    for (const side of ["x", "y", "width", "height"]) outline.setAttribute(side, mark[side]);
    outline.setAttribute("rx", mark.isRound ? mark.width : 0);
    const lines = mark.tip().filter(Boolean).map((line) => element("div", {}, shortened(line, 300)));
    tooltip.replaceChildren(...lines, ...(hint ? [soft(hint)] : []));
    const middle = near?.x ?? mark.x + mark.width / 2;
    const above = mark.y - tooltip.offsetHeight - 6;
    tooltip.style.left = `${clamp(middle - tooltip.offsetWidth / 2, 0, frame.clientWidth - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${svg.getBoundingClientRect().top + above >= 0 ? above : mark.y + mark.height + 6}px`;
  }

  function redraw() {
    drawing = draw(frame.clientWidth);
    rows = drawing.rows.filter((row) => row.length);
    marks = rows.flat();
    picture.replaceChildren(...drawing.shapes);
    for (const each of [svg, band]) each.setAttribute("height", drawing.height ?? height);
    show(shown && frame.matches(":focus-visible") ? current() : null);
  }

  frame.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pressed = { ...place(event), byMouse: event.pointerType === "mouse", withShift: event.shiftKey };
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (event.pointerType !== "mouse") return;
    const to = place(event);
    band.setAttribute("x", Math.min(to.x, pressed?.x ?? 0));
    band.setAttribute("width", isDrag(to) ? Math.abs(to.x - pressed.x) : 0);
    show(hasMoved(to) ? null : markAt(marks, to, drawing.reach), to);
  };
  // A touch that scrolls the page is cancelled, and does not end here.
  frame.onpointerup = (event) => {
    if (!pressed) return;
    const to = place(event);
    const mark = markAt(marks, to, pressed.byMouse ? drawing.reach : REACH);
    if (isDrag(to)) drawing.drag(Math.min(pressed.x, to.x), Math.max(pressed.x, to.x));
    else if (drawing.isPanned && hasMoved(to)) show(null);
    else if (pressed.byMouse || drawing.isPanned || mark === shown) mark?.choose?.();
    else show(mark, to, mark?.choose && "Tap again to open.");
  };
  frame.onlostpointercapture = () => {
    pressed = null;
    band.setAttribute("width", 0);
  };
  frame.onpointerleave = (event) => event.pointerType === "mouse" && show(null);
  frame.onfocus = () => frame.matches(":focus-visible") && show(current());
  frame.onblur = () => show(null);
  frame.onkeydown = (event) => {
    if (!marks.length || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = markAfterKey(rows, current(), event);
    if (next) {
      show(next);
      (drawing.isPanned ? outline : frame).scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") current().choose?.();
    else if (event.key === "Escape") show(null);
    else return;
    event.preventDefault();
  };

  parent.append(frame);
  const watcher = new ResizeObserver(() => (frame.isConnected ? frame.clientWidth && redraw() : watcher.disconnect()));
  watcher.observe(frame);
  return { frame, redraw, focus: () => frame.focus({ preventScroll: true }) };
}
