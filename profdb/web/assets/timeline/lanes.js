// A timeline's lanes: their bars, their order from top to bottom, and their colours.

const ACTIVITY_COLOURS = { compute: BLUE, communication: ORANGE, copy: GREEN };
const IDLE_COLOURS = {
  input: RED, host: "var(--pink)", python: YELLOW, sync: "var(--purple)", queued: "var(--slate)",
  compile: "var(--brown)", memory: "var(--olive)", communication: "var(--amber)", unknown: GREY,
};
const IDLE_MEANINGS = {
  input: "The host fetches input.",
  host: "The host is in an op or a launch.",
  python: "The host is outside any op.",
  sync: "The host waits for the device.",
  queued: "The next work is launched, and has not begun.",
  compile: "The host traces or compiles.",
  memory: "The driver allocates or frees memory.",
  communication: "The host is in a collective's call.",
  unknown: "The capture does not show the host.",
};
const LANE_KINDS = ["step", "idle", "path", "phase", "layer", "event"];
const BAR_TEXTS = ["name", "op", "layer", "activity", "launch_track"];

const trackKey = ({ panel, device, track }) => JSON.stringify([panel, device, track]);
const laneKey = (lane) => `${trackKey(lane)} ${lane.kind} ${lane.depth} ${lane.row}`;

// A lane that was seen before keeps its place while it is empty, so that nothing jumps under the pointer.
function lanesOf(view, panels, earlier = []) {
  const lanes = new Map(earlier.map((lane) => [laneKey(lane), { ...lane, bars: [] }]));
  for (const { columns, ...lane } of view.lanes) {
    const bars = rowsOf({ columns });
    for (const bar of bars) {
      for (const column of BAR_TEXTS) bar[column] = view.texts[bar[column]];
      Object.assign(bar, { lane, key: `${laneKey(lane)} ${bar.since} ${bar.id}` });
    }
    lanes.set(laneKey(lane), Object.assign(lane, { bars }));
  }
  const deviceOrder = ({ device, panel }) => (device === panels[panel].device ? 0 : device === "CPU" ? 2 : 1);
  const place = (lane) => [lane.panel, deviceOrder(lane), lane.device, lane.track != null, lane.track, LANE_KINDS.indexOf(lane.kind), lane.depth, lane.row];
  const byPlace = (a, b) => a.map((value, at) => inOrder(value, b[at], 1)).find(Boolean) ?? 0;
  return [...lanes.values()].sort((a, b) => byPlace(place(a), place(b)));
}

// What the legend calls a bar, and its colour.
function barStyle({ lane, name, activity }) {
  if (lane.kind === "path") return ["critical path", "var(--ink)"];
  if (lane.kind === "idle") return [`idle: ${name}`, IDLE_COLOURS[name] ?? GREY];
  if (lane.kind === "layer" || lane.kind === "phase") return ["phase or layer", "var(--layer)"];
  return activity ? [activity, ACTIVITY_COLOURS[activity]] : lane.kind === "step" ? [null, PALE] : ["call or annotation", "var(--call)"];
}

function barLabel({ lane, name, op, count }) {
  if (count || lane.kind === "path") return "";
  if (lane.kind === "layer") return name.split("/").at(-1);
  if (lane.kind === "idle") return op ? `${name}: ${op}` : name;
  return [op, name.replace(/^void /, "")].filter(Boolean).join(" · ");
}

// Its first line is its title.
function barLines({ lane, name, op, layer, since, until, count, busy, launch }) {
  const time = (value) => amountText(value, "ps");
  const title = { path: "On the critical path", idle: `idle: ${name}` }[lane.kind] ?? name;
  const length = count ? `With ${counted(count - 1, "shorter one")}, ${time(busy)} in all.` : `${time(until - since)}, from ${exactText("start_ps", since)}`;
  const blame = lane.kind === "idle" ? [IDLE_MEANINGS[name], op && `In ${op}`] : [op && `Op: ${op}`];
  return [title, length, ...blame, layer && `Layer: ${layer}`, launch != null && since >= launch && `Launched ${time(since - launch)} earlier`].filter(Boolean);
}

const barNames = ({ name, op }) => [name, op].filter(Boolean);

const deviceTitle = ({ host, device }) => (host?.startsWith("rank") ? `${host} ${device}` : [host, device].filter(Boolean).join(" "));
const stepTitle = ({ step, kind, duration_ps }) => `${step == null ? "the whole capture" : `step ${step}`}${kind ? ` (${kind})` : ""}, ${amountText(duration_ps, "ps")}`;
