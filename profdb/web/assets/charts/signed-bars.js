// One bar for each `{ name, value, colour, tip }`, to the left or right of zero, or of where it starts `from`.
// A bar may have its own `figure`, and `choose()`. In a waterfall, each bar `isJoined` to the next.

function signedBars(parent, { title, unit, bars, isJoined }) {
  const rowHeight = 28;
  const bottom = rowHeight * bars.length;
  const endOf = ({ from = 0, value }) => from + value;
  const span = padded({}, [0, ...bars.map(endOf)], 0.03);
  const figures = bars.map((bar) => bar.figure ?? signedText(bar.value, unit));

  chart(parent, title, bottom + 22, (width) => {
    // Where there is no room beside the bars, each name goes above its own.
    const isNarrow = width < 440;
    const figuresWidth = widest(figures) + 14;
    const names = bars.map((bar) => fitted(bar.name, isNarrow ? width - figuresWidth : 0.48 * width));
    const [left, right] = isNarrow ? [1, width - 1] : [widest(names) + 12, width - figuresWidth];
    const [textMiddle, barTop, barHeight] = isNarrow ? [9, 17, 8] : [14, 5, 18];
    const [nameX, nameAnchor] = isNarrow ? [2, "start"] : [left - 8, "end"];
    const x = scale({}, span, [left, right]);
    const along = ticks({ unit }, span, (right - left) / 60);
    const barShape = (bar, at) => {
      const [from, to] = extent([x.pixel(bar.from ?? 0), x.pixel(endOf(bar))]);
      const box = { x: from, y: at * rowHeight + barTop, width: Math.max(to - from, 1), height: barHeight };
      return shape("rect", { class: "solid", ...box, colour: bar.colour });
    };
    const joint = (bar, at) => {
      const ends = upright(x.pixel(endOf(bar)), at * rowHeight + barTop, (at + 1) * rowHeight + barTop + barHeight);
      return shape("line", { class: "axis", ...ends });
    };
    return {
      shapes: [
        ...along.map(({ value }) => gridLine(value, upright(x.pixel(value), 0, bottom))),
        group("x-ticks", bottomLabels(along, x, bottom + 13, width)),
        ...(isJoined ? bars.slice(0, -1).map(joint) : []),
        group("series", bars.map(barShape)),
        group("names", names.map((name, at) => label(name, nameX, at * rowHeight + textMiddle, nameAnchor))),
        group("figures", figures.map((figure, at) => label(figure, width - 2, at * rowHeight + textMiddle, "end"))),
      ],
      rows: bars.map(({ tip, choose }, at) => [{ x: 0, y: at * rowHeight, width, height: rowHeight, key: at, tip, choose }]),
    };
  });
}
