// Panning and zooming along x: drag, pinch, Ctrl with the wheel, and the keys that trace viewers have taught.
//
// `pan(pixels)` moves the picture to the right, and `zoom(factor, x)` stretches it around a pixel, or around its middle.

const ZOOM_STEP = 1.6;
const KEY_PAN_PIXELS = 80;
const WHEEL_PIXELS_TO_DOUBLE = 150;

function addGestures(frame, { pan, zoom }) {
  const fingers = new Map();
  let [pointerX, pressedX] = [null, null];
  const xOf = (event) => event.clientX - frame.getBoundingClientRect().left;

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || event.shiftKey) return;
    fingers.set(event.pointerId, xOf(event));
    pressedX = xOf(event);
  });
  frame.addEventListener("pointermove", (event) => {
    const [x, last] = [xOf(event), fingers.get(event.pointerId)];
    if (event.pointerType === "mouse") pointerX = x;
    if (last == null || (pressedX != null && Math.abs(x - pressedX) < SHORTEST_DRAG)) return;
    pressedX = null;
    fingers.set(event.pointerId, x);
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    const gap = (from) => Math.max(Math.abs(from - other), REACH);
    if (other == null) pan(x - last);
    else zoom(gap(x) / gap(last), other);
  });
  frame.addEventListener("lostpointercapture", (event) => fingers.delete(event.pointerId));
  frame.addEventListener("pointerleave", () => (pointerX = null));
  // The plain wheel scrolls the page. A pinch on a touchpad comes as the wheel with Ctrl.
  const onWheel = (event) => {
    const [isZoom, sideways] = [event.ctrlKey || event.metaKey, event.shiftKey ? event.deltaX + event.deltaY : event.deltaX];
    if (isZoom) zoom(2 ** (-event.deltaY / WHEEL_PIXELS_TO_DOUBLE), xOf(event));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(-sideways);
    else return;
    event.preventDefault();
  };
  frame.addEventListener("wheel", onWheel, { passive: false });
  frame.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const factor = { w: ZOOM_STEP, "+": ZOOM_STEP, "=": ZOOM_STEP, s: 1 / ZOOM_STEP, "-": 1 / ZOOM_STEP }[key];
    if (factor) zoom(factor, pointerX);
    else if (key === "a" || key === "d") pan(key === "a" ? KEY_PAN_PIXELS : -KEY_PAN_PIXELS);
  });
  frame.addEventListener("pointerup", () => frame.focus({ preventScroll: true }));
}
