// Two runs side by side.

function showComparison(chosen) {
  const comparison = DATA.comparisons[chosen];
  const titles = DATA.comparisons.map((each) => `${each.base} → ${each.new}`);
  const choice = titles.length > 1 && menu("Comparison", titles, chosen, showComparison);
  const parent = cards(section("comparison", "Comparison", choice));
  const [headline, ...notes] = comparison.notes;
  card(parent, headline, null, "wide").append(element("ul", {}, ...notes.map((note) => element("li", {}, note))));
  const hint = "Grey bars are within the noise.";
  drawChanges(card(parent, `Largest changes by ${comparison.part}`, hint), comparison.parts, comparison.unit);
  drawChanges(card(parent, "Largest changes by op", hint), comparison.ops, comparison.unit);
  drawChangedTree(card(parent, "Hierarchy by change", "Orange grew, and blue shrank. Click to zoom.", "wide"), comparison);
}

function changeHover(name, base, now, net, unit) {
  const lines = [name, `${amountText(base, unit)} → ${amountText(now, unit)}`, `net ${signedText(net, unit)}`];
  return lines.map((line) => label(line)).join("<br>");
}

function drawChanges(parent, rows, unit) {
  const nets = rows.map((row) => row.net);
  const scale = scaleFor(nets, unit);
  const trace = {
    type: "bar",
    orientation: "h",
    x: scaled(nets, scale),
    marker: { color: rows.map((row) => (row.verdict === "same" ? GREY : row.net > 0 ? RED : BLUE)) },
    ...hover(rows.map((row) => changeHover(`${row.name} (${row.verdict})`, row.base, row.new, row.net, unit))),
  };
  const yaxis = namedAxis(rows.map((row) => row.name), rows.length, 40, { autorange: "reversed" });
  draw(parent, [trace], { height: 60 + 22 * Math.max(rows.length, 6), xaxis: axis(`net change (${scale.name})`), yaxis });
}

function drawChangedTree(parent, { tree, unit }) {
  const changes = tree.net.map((net, at) => (tree.base[at] ? net / tree.base[at] : null));
  const texts = changes.map((change) => (change == null ? "added" : label(signedText(change))));
  const hovers = tree.name.map((name, at) => changeHover(name, tree.base[at], tree.new[at], tree.net[at], unit));
  icicle(parent, tree, tree.size, texts, hovers, {
    colors: changes.map((change) => 100 * (change ?? 1)),
    cmin: -100,
    cmax: 100,
    colorscale: [[0, BLUE], [0.5, "#eef0f3"], [1, RED]],
    showscale: true,
    colorbar: colourBar("net change"),
  });
}
