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
    return sides.base && sides.new ? load("comparison", sides) : null;
  },

  draw(parent, found) {
    const invitation = IS_LIVE ? "Name a base and a new run. A glob or `KEY=VALUE` stands for all the runs that match." : "This file holds no comparison.";
    if (!found) return parent.append(paragraph(...prose(invitation)));
    const { groupings, tree, unit, by: usual } = found;
    const by = Object.hasOwn(groupings, chosen("by")) ? chosen("by") : usual;
    const { notes: [headline, ...notes], parts, step_delta_ps } = groupings[by].notes ? groupings[by] : groupings.op;
    const body = cards(parent);
    const runs = [chosenSides().base, chosenSides().new].filter(runNamed).flatMap((run) => [runLink(run), " "]);
    card(body, headline, null, "wide", ...runs).append(list(notes));
    if (parts.length) drawWaterfall(body, parts, step_delta_ps);
    drawChanges(body, groupings, by, unit);
    if (tree) drawChangedTree(body, tree, unit);
  },
};

// Each part starts where the one before it ended.
function drawWaterfall(parent, parts, total) {
  const title = "The step's change";
  let reached = 0;
  const bars = parts.map(({ name, delta_ps, why }) => {
    const from = reached;
    reached += delta_ps;
    return { name, from, value: delta_ps, colour: delta_ps > 0 ? RED : BLUE, tip: () => [name, signedText(delta_ps, "ps"), why] };
  });
  bars.push({ name: "the whole step", value: total, colour: GREY, tip: () => ["the whole step", signedText(total, "ps")] });
  const body = card(parent, title, "The parts add up to the change in step time.", "wide");
  signedBars(body, { title, unit: "ps", bars, isJoined: true });
  const reasons = parts.filter(({ why }) => why).flatMap(({ name, why }) => [element("dt", {}, ...breakable(shortened(name, 200))), element("dd", {}, why)]);
  body.append(element("dl", { className: "reasons" }, ...reasons));
}

function drawChanges(parent, groupings, by, unit) {
  const title = `Changes by ${by}`;
  const tabs = Object.keys(groupings).map((each) => {
    const tab = link(each, "comparison", { ...chosenSides(), by: each });
    tab.ariaCurrent = each === by ? "true" : null;
    return tab;
  });
  const body = card(parent, title, "Real growth first, then what shrank, then what is within the noise.", "wide");
  body.append(element("div", { className: "tabs" }, ...tabs));
  const { empty, is_cut, command } = groupings[by];
  if (empty) return body.append(paragraph(...prose(empty)));
  const rows = rowsOf(groupings[by]);
  table(body, {
    id: "changes",
    title,
    rows,
    columns: ["name", `net_${unit}`, "net_change", "verdict", `base_${unit}`, `new_${unit}`, `delta_${unit}`, "layer"],
    beneath: ["why"],
    links: { name: ({ name }) => ["layer", "op"].includes(by) && unit === "ps" && trendUrl({ [by]: name, run: runNamed(chosenSides().new)?.run }) },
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
