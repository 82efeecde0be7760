// One bar for each `{ name, value, colour, tip }`, to the left or right of zero.

function signedBars(parent, { title, unit, bars }) {
  const rowHeight = 28;
  const bottom = rowHeight * bars.length;
  const span = padded({}, [0, ...bars.map((bar) => bar.value)], 0.03);
  const figures = bars.map((bar) => signedText(bar.value, unit));

  chart(parent, title, bottom + 22, (width) => {
    // Where there is no room beside the bars, each name goes above its own.
    const isNarrow = width < 440;
    const figuresWidth = widest(figures) + 10;
    const names = bars.map((bar) => fitted(bar.name, isNarrow ? width - figuresWidth : 0.48 * width));
    const [left, right] = isNarrow ? [1, width - 1] : [widest(names) + 10, width - figuresWidth];
    const [textMiddle, barTop, barHeight] = isNarrow ? [9, 17, 8] : [14, 5, 18];
    const [nameX, nameAnchor] = isNarrow ? [0, "start"] : [left - 8, "end"];
    const x = scale({}, span, [left, right]);
    const along = ticks({ unit }, span, (right - left) / 60);
    const barShape = ({ value, colour }, at) => {
      const [from, to] = extent([x.pixel(0), x.pixel(value)]);
      return shape("rect", { class: "solid", x: from, y: at * rowHeight + barTop, width: to - from, height: barHeight, colour });
    };
    return {
      shapes: [
        ...along.map(({ value }) => gridLine(value, upright(x.pixel(value), 0, bottom))),
        group("x-ticks", bottomLabels(along, x, bottom + 13, width)),
        group("series", bars.map(barShape)),
        group("names", names.map((name, at) => label(name, nameX, at * rowHeight + textMiddle, nameAnchor))),
        group("figures", figures.map((figure, at) => label(figure, width, at * rowHeight + textMiddle, "end"))),
      ],
      rows: bars.map(({ tip }, at) => [{ x: 0, y: at * rowHeight, width, height: rowHeight, key: at, tip }]),
    };
  });
}
