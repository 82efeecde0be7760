// A timeline that can be panned, zoomed and searched. The URL keeps `since`, `until`, `find` and `event`.
//
// `opening` is the scene with its first bars. A live page then asks for the bars of each span that it comes to,
// with the choices in `asked`. A file has only those first bars. `isDimmed`, `colourOf` and `remarkOn` are the picture's.

const SHORTEST_SPAN_PS = 10_000;
const SETTLING_MS = 120;
const MARGIN_OF_A_BAR = 0.4;
const AXIS_HEIGHT = 18;

const timelinePixels = () => clamp(Math.round(innerWidth / 100) * 100, 300, 4000);
const chosenPattern = () => (chosen("find") ? searchPattern(chosen("find")) : null);

function timeline(parent, { title, opening, asked, isDimmed, colourOf, remarkOn }) {
  const { panels, extent: bounds } = opening;
  const wanted = [Number(chosen("since")), Number(chosen("until"))];
  let span = confined(wanted[0] < wanted[1] ? wanted : opening.span, bounds);
  let [view, lanes, viewPattern] = [opening.view, lanesOf(opening.view, panels), asked.pattern];
  let picked = lanes.flatMap(({ bars }) => bars).find(({ id }) => id != null && String(id) === chosen("event"));
  let [drawing, settling, requests, isQueued] = [null, null, 0, false];

  const search = timelineSearch({ asked: { ...asked, ...opening.place }, bars: () => lanes.flatMap(({ bars }) => bars), span: () => span, showSpan, changed: moved });
  const zoomButtons = [["−", "Zoom out", () => zoom(1 / 2)], ["+", "Zoom in", () => zoom(2)], ["Reset", "Reset the zoom", () => moveTo(opening.span)]];
  const buttons = zoomButtons.map(([text, ariaLabel, onclick]) => element("button", { className: "plain", ariaLabel, onclick }, text));
  const axis = shape("svg", { height: AXIS_HEIGHT, "aria-hidden": true });
  const [key, status] = [element("div", { className: "legend" }), aside()];
  const details = element("div", { className: "bar-details", role: "region", ariaLabel: "The chosen bar" });
  const bar = element("div", { className: "timeline-tools" }, search.control, element("span", { className: "tools" }, ...buttons), element("div", { className: "time-axis" }, axis));
  const body = parent.appendChild(element("div", { className: "timeline" }, key, bar));
  const picture = chart(body, title, LANE_HEIGHT, draw);
  body.append(status, details);
  addGestures(picture.frame, { pan, zoom });
  picture.frame.ariaDescription += " W and S zoom, and A and D pan.";
  picture.frame.ondblclick = () => picked && showSpan([picked.since, picked.until]);
  // Its height is needed at once, to restore the reader's place on the page.
  picture.redraw();
  drawDetails();
  drawStatus();
  // The URL's place may lie outside the capture, as after the run was replaced.
  if (!span.every((time) => isWithin(time, view.span))) moved();

  function draw(width) {
    const dims = search.isMatch ? (each) => !search.isMatch(each) : isDimmed;
    drawing = timelinePicture(width, { panels, lanes, span, chosenKey: picked?.key, isSearch: Boolean(search.isMatch), isDimmed: dims, colourOf, remarkOn, choose: pick });
    axis.replaceChildren(drawing.axis);
    for (const [name, colour] of drawing.styles) addToLegend(key, name, name === "critical path" ? colour : tinted(colour));
    return { ...drawing, drag: (from, to) => moveTo([from, to].map(drawing.x.value)) };
  }

  function pan(pixels) {
    const shift = (drawing.x.value(0) - drawing.x.value(pixels)) * ((span[1] - span[0]) / drawnLength());
    moveTo([span[0] + shift, span[1] + shift]);
  }

  function zoom(factor, pixel) {
    const part = pixel == null ? 0.5 : clamp((drawing.x.value(pixel) - drawing.span[0]) / drawnLength(), 0, 1);
    const [length, fixed] = [Math.max((span[1] - span[0]) / factor, SHORTEST_SPAN_PS), span[0] + part * (span[1] - span[0])];
    moveTo([fixed - part * length, fixed + (1 - part) * length]);
  }

  // Several moves can come between two drawings.
  function drawnLength() {
    return drawing.span[1] - drawing.span[0];
  }

  function showSpan([since, until]) {
    const margin = MARGIN_OF_A_BAR * (until - since);
    moveTo([since - margin, until + margin]);
  }

  function moveTo(next) {
    span = confined(next, bounds);
    moved();
  }

  function moved() {
    body.ariaBusy = "true";
    if (!isQueued) requestAnimationFrame(() => ((isQueued = false), picture.redraw()));
    isQueued = true;
    clearTimeout(settling);
    settling = setTimeout(settle, SETTLING_MS);
  }

  async function settle() {
    if (!body.isConnected || main.ariaBusy) return;
    const [request, pattern] = [++requests, chosenPattern()];
    const [since, until] = span.map(Math.round);
    const isOpening = since === opening.span[0] && until === opening.span[1];
    remember(isOpening ? { since: null, until: null } : { since, until });
    const isCoarse = view.grain_ps > (GRAIN_PIXELS * (until - since)) / timelinePixels();
    try {
      if (IS_LIVE && (since < view.span[0] || until > view.span[1] || isCoarse || (view.grain_ps && pattern !== viewPattern))) {
        const next = await fetched(urlOf("bars", { ...asked, ...opening.place, example: null, since, until, pattern }).slice(1));
        if (request !== requests) return;
        [view, lanes, viewPattern] = [next, lanesOf(next, panels, lanes), pattern];
        picture.redraw();
      }
      drawStatus();
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      status.replaceChildren(element("span", { role: "alert" }, ...prose(error.message)));
    }
    if (request === requests && since === Math.round(span[0]) && until === Math.round(span[1])) body.ariaBusy = null;
  }

  function pick(chosenBar) {
    picked = chosenBar;
    remember({ event: picked?.id });
    drawDetails();
    picture.redraw();
  }

  function drawDetails() {
    const hasRanks = IS_LIVE && opening.devices.length > 1;
    const close = () => (pick(null), picture.focus());
    details.replaceChildren(...(picked ? barDetails(picked, { panels, hasRanks, showSpan, close }) : []));
  }

  function drawStatus() {
    const joined = view.grain_ps > 0 && `Neighbours shorter than ${amountText(view.grain_ps, "ps")} are drawn as one${IS_LIVE ? " until you zoom in" : ""}. `;
    const hidden = view.hidden_tracks > 0 && `${counted(view.hidden_tracks, "other track")} of the capture ${view.hidden_tracks > 1 ? "have" : "has"} events here. `;
    const toggle = IS_LIVE && (hidden || asked.tracks) && action(asked.tracks ? "Show only the usual tracks" : "Show all tracks", () => goWith({ tracks: asked.tracks ? null : "all" }));
    // A host that is far ahead of its device has left this stretch already.
    const launched = lanes.flatMap(({ bars }) => bars).filter(({ launch, since }) => launch != null && isWithin(since, span));
    const [first, last] = extent(launched.map(({ launch }) => launch));
    const isAhead = IS_LIVE && panels.length === 1 && launched.length > 0 && last < span[0];
    const ahead = isAhead ? [`The host launched this work up to ${amountText(span[0] - first, "ps")} before this stretch. `, action("Show both", () => moveTo([first, span[1]])), " "] : [];
    status.replaceChildren(...[...ahead, joined, hidden, toggle].filter(Boolean));
  }
}

// The server joins what is shorter than two pixels. When that has grown to twice as many, it is asked again.
const GRAIN_PIXELS = 4;

function confined([since, until], [first, last]) {
  const length = clamp(until - since, SHORTEST_SPAN_PS, Math.max(last - first, SHORTEST_SPAN_PS));
  const start = clamp(since, first, last - length);
  return [start, start + length];
}

// An entry stays once it was seen, so that the legend does not move the picture about.
function addToLegend(parent, name, colour) {
  if ([...parent.children].some((entry) => entry.textContent === name)) return;
  const sample = shape("path", { class: "solid", d: name === "critical path" ? "M1,6h12v3h-12z" : SQUARE(7, 7, 6), colour });
  const entry = element("span", {}, shape("svg", { width: 14, height: 14 }, sample), name);
  parent.insertBefore(entry, [...parent.children].find((other) => other.textContent > name) ?? null);
}
