// One step of a run in time: on one device with its host, or on all its ranks.

const SCENE_CHOICES = ["host", "device", "source", "step", "kind", "ranks", "collective", "tracks", "example", "name", "since", "until"];
const TIMELINE_HINT = matchMedia("(pointer: coarse)").matches
  ? "Drag, pinch, or tap a bar."
  : "Drag to pan. Zoom with Ctrl and the wheel, or a drag with Shift. Click a bar for its details.";

// A file holds one step of a few runs, so it cannot lead to any other place.
function timelineUrl(run, choices = {}) {
  const isHeld = IS_LIVE ? runNamed(run)?.has_timeline : !Object.keys(choices).length && DATA.timelines.some((each) => each.run === run && !each.base);
  return isHeld ? urlOf("timeline", { run, ...choices }) : null;
}

const timelineRun = () => chosen("run") ?? (DATA.runs.findLast(({ run }) => timelineUrl(run)) ?? DATA.runs.at(-1)).run;

function askedTimeline(run, names = SCENE_CHOICES) {
  const choices = Object.fromEntries(names.map((name) => [name, chosen(name)]));
  return { run, ...choices, event: choices.example === "collective" ? chosen("event") : null, pattern: chosenPattern(), pixels: timelinePixels() };
}

const TIMELINE = {
  title: "Timeline",

  controls() {
    const run = timelineRun();
    const options = runOptions().filter(([name]) => name === run || timelineUrl(name));
    return [menu("Run", options, run, (name) => go("timeline", { run: name })), runNamed(run) && link("Findings and totals", "run", { run })];
  },

  async load() {
    remember({ run: timelineRun() });
    const asked = askedTimeline(timelineRun());
    return { asked, opening: await load("timeline", asked) };
  },

  draw(parent, { asked, opening }, heading) {
    const { run } = asked;
    if (IS_LIVE) heading.append(...sceneMenus(run, opening));
    const hint = IS_LIVE ? TIMELINE_HINT : `A typical step. ${TIMELINE_HINT}`;
    const body = card(cards(parent), opening.panels.length > 1 ? "Ranks" : stepTitle(opening.panels[0]).replace(/^./, (letter) => letter.toUpperCase()), hint, "wide");
    if (opening.notes.length) body.append(paragraph(...prose(opening.notes.join(" "))));
    timeline(body, { title: "Timeline", opening, asked });
    body.append(perfettoOffer(run));
  },
};

function sceneMenus(run, { place, devices, steps }) {
  const { host, device, source, step, ranks } = place;
  const kept = { run, find: chosen("find"), tracks: chosen("tracks") };
  const hasCaptures = new Set(devices.map(deviceTitle)).size < devices.length;
  const deviceOptions = devices.map((each, at) => [at, hasCaptures ? `${deviceTitle(each)}, ${each.source}` : deviceTitle(each)]);
  const own = devices.findIndex((each) => each.host === host && each.device === device && each.source === source);
  const canStack = new Set(devices.map(deviceTitle)).size > 1;
  const choose = (at) => {
    const { has_step, ...other } = devices[at] ?? { host, device, source, ranks: "all", has_step: true };
    go("timeline", { ...kept, ...other, step: has_step ? step : null });
  };
  const stepOptions = steps.map((each) => [each.step, stepTitle(each)]);
  return [
    devices.length > 1 && menu("Device", [...deviceOptions, ...(canStack ? [["all", "all ranks, stacked"]] : [])], ranks ? "all" : own, choose),
    steps.length > 1 && menu("Step", stepOptions, step, (number) => go("timeline", { ...kept, host, device, source, ranks, step: number })),
  ].filter(Boolean);
}

function perfettoOffer(run) {
  if (!IS_LIVE) return aside(...prose("Other steps need `profdb serve`, and `profdb export --run RUN -o trace.json` writes the whole trace for Perfetto."));
  const download = element("a", { href: `api/${urlOf("trace", { run }).slice(1)}`, download: "" }, "Download the whole trace");
  return aside(download, " to open it in Perfetto, at ui.perfetto.dev.");
}
