// Two runs side by side.

function showComparison(chosen) {
  const comparison = DATA.comparisons[chosen];
  const titles = DATA.comparisons.map((each) => `${each.base} → ${each.new}`);
  const choice = titles.length > 1 && menu("Comparison", titles, chosen, showComparison);
  const parent = cards(section("comparison", "Comparison", choice));
  const [headline, ...notes] = comparison.notes;
  card(parent, headline, null, "wide").append(element("ul", {}, ...notes.map((note) => element("li", {}, note))));
  drawChanges(parent, `Largest changes by ${comparison.part}`, comparison.parts, comparison.unit);
  drawChanges(parent, "Largest changes by op", comparison.ops, comparison.unit);
  drawChangedTree(parent, comparison);
}

function changeTip(name, base, now, net, unit) {
  return [name, `${amountText(base, unit)} → ${amountText(now, unit)}`, `net ${signedText(net, unit)}`];
}

function drawChanges(parent, title, rows, unit) {
  const bars = rows.map((row) => ({
    name: row.name,
    value: row.net,
    colour: row.verdict === "same" ? GREY : row.net > 0 ? RED : BLUE,
    tip: () => [...changeTip(`${row.name} (${row.verdict})`, row.base, row.new, row.net, unit), row.why],
  }));
  const body = card(parent, title, "Net change. Grey bars are within the noise.");
  signedBars(body, { title, unit, bars });
  body.append(element("ul", {}, ...rows.filter((row) => row.why).map((row) => element("li", {}, `${row.name}: ${row.why}`))));
}

function drawChangedTree(parent, { tree, unit }) {
  const title = "Hierarchy by change";
  const changes = tree.net.map((net, at) => (tree.base[at] ? net / tree.base[at] : null));
  const ramp = { title: "net change", colours: [BLUE, PALE, RED], low: -1, high: 1 };
  icicle(card(parent, title, "Orange grew, and blue shrank. Click to zoom.", "wide"), {
    title,
    names: tree.name,
    parents: tree.parent,
    sizes: tree.size,
    ramp,
    colour: (at) => rampColour(ramp, changes[at] ?? 1),
    figure: (at) => (changes[at] == null ? "added" : signedText(changes[at])),
    tip: (at) => changeTip(tree.name[at], tree.base[at], tree.new[at], tree.net[at], unit),
  });
}
