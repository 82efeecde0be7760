// Two runs, or two groups of runs, side by side.

const METRICS = [["", "time"], ["memory", "memory"], ["flops", "flops"]];

function chosenSides() {
  if (chosen("base") || chosen("new")) return { base: chosen("base"), new: chosen("new"), metric: chosen("metric") };
  if (!IS_LIVE) return sidesOf(DATA.comparisons[0] ?? {});
  const latest = DATA.runs.findLast(earlierAlike);
  return latest ? sidesWithEarlier(latest) : {};
}

const sidesOf = (each) => ({ base: each.base, new: each.new, metric: each.metric });
const sidesTitle = (sides) => `${sides.base} → ${sides.new}${sides.metric ? ` (${sides.metric})` : ""}`;

const COMPARISON = {
  title: "Comparison",

  controls() {
    const sides = chosenSides();
    if (!IS_LIVE) {
      const options = DATA.comparisons.map((each) => [urlOf("comparison", sidesOf(each)), sidesTitle(each)]);
      const choice = menu("Comparison", options, urlOf("comparison", sides), (url) => (location.hash = url));
      return [options.length > 0 && choice, soft(...prose("Any other pair, or groups of runs, need `profdb serve`."))];
    }
    const fields = [field("Base", "base", sides.base, "run, glob or key=value"), field("New", "new", sides.new, "run, glob or key=value")];
    const metric = menu("Metric", METRICS, sides.metric ?? "", () => metric.form.requestSubmit());
    metric.name = "metric";
    const swap = action("Swap", () => {
      const { base, new: candidate } = swap.form.elements;
      [base.value, candidate.value] = [candidate.value, base.value];
      swap.form.requestSubmit();
    });
    return [form("comparison", ...fields, metric, element("button", { className: "action" }, "Compare"), swap)];
  },

  async load() {
    const sides = chosenSides();
    // A run that arrives later must not change the pair.
    if (IS_LIVE) remember(sides);
    if (!(sides.base && sides.new)) return null;
    const found = await load("comparison", sides);
    if (!found.changed_work) return found;
    const asked = { ...askedTimeline(found.latest[1], ["tracks", "since", "until"]), base: found.latest[0] };
    const steps = await loadOrSay("timeline", asked);
    return { ...found, asked, steps };
  },

  draw(parent, found) {
    const invitation = IS_LIVE ? "Name a base and a new run. A glob or `KEY=VALUE` stands for all the runs that match." : "This file holds no comparison.";
    if (!found) return parent.append(paragraph(...prose(invitation)));
    const { causes, groupings, tree, unit } = found;
    const body = cards(parent);
    drawCauses(body, found);
    if (found.steps) drawBothSteps(body, found);
    if (causes.length) drawWaterfall(body, causes, unit);
    const notes = [...found.context, ...found.evidence].map(prose);
    card(body, "What was compared", null, "notes").append(list(notes));
    drawChanges(body, found, Object.hasOwn(groupings, chosen("by")) ? chosen("by") : found.by);
    if (tree) drawChangedTree(body, tree, unit);
  },
};

const CAUSE_COLOURS = [RED, BLUE, GREEN, "var(--purple)", ORANGE, "var(--pink)"];
const FIRST_CAUSES = 8;

const causeColour = (at) => CAUSE_COLOURS[at] ?? "var(--slate)";
const isNamedCause = ({ kind }) => !["drift", "rest"].includes(kind);

function drawCauses(parent, { headline, verdict, obstacle, causes, memory, unit, latest, changed_work }) {
  const runs = [...new Set(latest)].filter(runNamed).flatMap((run) => [runLink(run), " "]);
  const body = card(parent, headline, null, `wide verdict ${verdict}`, ...runs);
  if (obstacle) body.append(paragraph(...prose(obstacle)));
  const marked = new Set(changed_work ? [...changed_work.sides.flatMap(({ columns }) => columns.cause ?? []), ...Object.values(changed_work.gaps)] : []);
  const entry = (cause, at, its = unit) => {
    const swatch = element("span", { className: "swatch" });
    if (marked.has(at)) swatch.style.background = tinted(causeColour(at));
    const name = element("b", {}, ...breakable(shortened(cause.name, 200)));
    const text = element("div", {}, name, isNamedCause(cause) && cause.kind !== cause.name && soft(` ${cause.kind}`), paragraph(cause.why), quotedLine(cause.source_line, cause.line_text));
    const className = `cause ${cause.is_confirmed && isNamedCause(cause) ? "" : "minor"}`;
    return element("div", { className }, element("span", { className: "amount" }, signedText(cause[`net_${its}`], its)), swatch, text);
  };
  const entries = causes.map((cause, at) => entry(cause, at));
  const later = entries.length > FIRST_CAUSES + 1 ? entries.splice(FIRST_CAUSES) : [];
  body.append(...entries);
  if (later.length) body.append(element("details", {}, element("summary", {}, `${later.length} more`), ...later));
  if (memory) body.append(entry(memory, null, "bytes"));
}

function drawBothSteps(parent, { causes, changed_work: { sides, gaps }, asked, steps }) {
  const title = "A typical step of each";
  if (steps.failed) return card(parent, title, null, "wide").append(aside(...prose(steps.failed)));
  const bySide = sides.map((side) => Map.groupBy(rowsOf(side), ({ name, layer }) => `${layer ?? ""} ${name}`));
  // A kernel whose launch was lost has no op.
  function causeOf({ lane, name, op, layer, activity }) {
    if (lane.kind === "idle") return gaps[name];
    const alike = activity && bySide[lane.panel].get(`${layer ?? ""} ${name}`);
    return alike ? (alike.find((each) => (each.op ?? null) === (op ?? null)) ?? (op ? null : alike[0]))?.cause : null;
  }
  const isWork = ({ lane }) => lane.kind === "event" || lane.kind === "idle";
  const hasMarks = sides.some(({ columns }) => columns.cause) || Object.keys(gaps).length > 0;
  const hint = hasMarks ? "The ops and gaps that a cause lies in have its colour, and the others are grey." : "No confirmed cause lies in particular ops.";
  const body = card(parent, title, hint, "wide");
  if (steps.notes.length) body.append(aside(...prose(steps.notes.join(" "))));
  const marking = {
    colourOf(bar) {
      const at = causeOf(bar);
      return at != null ? [shortened(causes[at].name, 40), causeColour(at)] : isWork(bar) ? ["in no confirmed cause", "var(--call)"] : null;
    },
    remarkOn: (bar) => causeOf(bar) != null && `Cause: ${causes[causeOf(bar)].name}, ${signedText(causes[causeOf(bar)].net_ps, "ps")}`,
  };
  const isDimmed = ({ lane, since, until }) => until <= 0 || since >= steps.panels[lane.panel].duration_ps;
  timeline(body, { title, opening: steps, asked, isDimmed, ...(hasMarks && marking) });
}

// Each cause starts where the one before it ended.
function drawWaterfall(parent, causes, unit) {
  const [title, whole] = unit === "ps" ? ["The step's change", "the whole step"] : ["The change", "in all"];
  let reached = 0;
  const bars = causes.map(({ name, why, is_confirmed, kind, [`net_${unit}`]: value }) => {
    const from = reached;
    reached += value;
    const colour = is_confirmed && isNamedCause({ kind }) ? (value > 0 ? RED : BLUE) : PALE;
    return { name, from, value, colour, tip: () => [name, signedText(value, unit), why] };
  });
  bars.push({ name: whole, value: reached, colour: GREY, tip: () => [whole, signedText(reached, unit)] });
  signedBars(card(parent, title, "The causes add up to it. Pale ones count in no verdict."), { title, unit, bars, isJoined: true });
}

function drawChanges(parent, { groupings, unit, latest }, by) {
  const title = `Changes by ${by}`;
  const tabs = Object.keys(groupings).map((each) => {
    const tab = link(each, "comparison", { ...address().choices, ...chosenSides(), by: each, "changes.find": null });
    tab.ariaCurrent = each === by ? "true" : null;
    return tab;
  });
  const body = card(parent, title, "Real growth first, then what shrank, then what is within the noise.", "wide");
  body.append(element("div", { className: "tabs" }, ...tabs));
  const { empty, is_cut, command } = groupings[by];
  if (empty) return body.append(paragraph(...prose(empty)));
  const rows = rowsOf(groupings[by]);
  // A name in brackets is a wait, or stands for many layers.
  const isFollowed = (name) => ["layer", "op"].includes(by) && unit === "ps" && !name.startsWith("(");
  const trendOf = ({ name, new_ps }) => isFollowed(name) && trendUrl({ [by]: name, run: latest[new_ps ? 1 : 0] });
  table(body, {
    id: "changes",
    title,
    rows,
    columns: ["name", `net_${unit}`, "net_change", "verdict", `base_${unit}`, `new_${unit}`, `delta_${unit}`, "layer"],
    beneath: ["why"],
    links: { name: trendOf },
    isMarked: ({ verdict }) => ["slower", "bigger", "added"].includes(verdict),
    first: 15,
    cut: is_cut && "Further rows are left out, and the command has them.",
  });
  body.append(aside("From ", element("code", {}, command)));
}

function drawChangedTree(parent, tree, unit) {
  const title = "Hierarchy by change";
  const ramp = { title: "net change", colours: [BLUE, PALE, RED], low: -1, high: 1 };
  const body = card(parent, title, "Orange grew, blue shrank, and grey is within the noise. Click to zoom.", "wide");
  const isSame = (at) => [null, "same"].includes(tree.verdict[at]);
  const figure = (at) => amountText(tree.net_change[at], "change") || tree.verdict[at];
  const amounts = (at) => `${amountText(tree.base[at], unit)} → ${amountText(tree.new[at], unit)}`;
  icicle(body, {
    title,
    names: tree.name,
    parents: tree.parent,
    sizes: tree.size,
    leftOut: tree.left_out,
    ramp,
    colour: (at) => (isSame(at) ? PALE : rampColour(ramp, tree.net_change[at] ?? 1)),
    figure,
    tip: (at) => (at ? [`${tree.name[at]} (${tree.verdict[at]})`, amounts(at), `net ${signedText(tree.net[at], unit)}, ${figure(at)}`, tree.why[at]] : ["all"]),
  });
  if (tree.ends_at) body.append(aside(`The tree ends at level ${tree.ends_at}. The table has the deeper layers.`));
}
