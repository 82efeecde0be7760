// What the colours mean.

// A click hides or shows a series, and a double click leaves it alone in the chart.
function legend(series, hidden, redraw) {
  const buttons = series.map((each) => {
    const { symbol, colour } = each;
    const sample = symbol
      ? symbolPath(symbol, symbol(7, 7, 4), colour)
      : shape("path", { class: "solid", d: SQUARE(7, 7, 6), colour });
    const swatch = shape("svg", { width: 14, height: 14 }, sample);
    const button = element("button", { title: each.name, ariaPressed: "true" }, swatch, shortened(each.name, 40));
    button.onclick = () => hide((other) => hidden.has(other) !== (other === each));
    button.ondblclick = () => hide((other) => other !== each);
    return button;
  });

  function hide(isHidden) {
    series.forEach((each, at) => {
      isHidden(each) ? hidden.add(each) : hidden.delete(each);
      buttons[at].ariaPressed = String(!hidden.has(each));
    });
    redraw();
  }

  return buttons;
}

// A ramp is `{ title, colours, low, high }`, over fractions.
function rampLegend({ title, colours, low, high }) {
  const bar = element("span", { className: "ramp" });
  bar.style.background = `linear-gradient(to right in oklab, ${colours.map(tinted).join(", ")})`;
  return element("span", { className: "ramp-legend" }, soft(title), tickText(low, "fraction"), bar, tickText(high, "fraction"));
}
