// A tree from the top down, each node as wide as its size. Choosing a node zooms into it, and the top one back out.
//
// `names`, `parents` and `sizes` have one entry for each node, and a parent comes before its children.
// `colour`, `figure` and `tip` take a node's position. A `ramp` explains the colours.

const MOST_LEVELS = 6;
const LEVEL_HEIGHT = 50;

function icicle(parent, { title, names, parents, sizes, colour, figure, tip, ramp }) {
  const children = names.map(() => []);
  const depths = [];
  parents.forEach((above, at) => {
    depths[at] = above == null ? 0 : depths[above] + 1;
    children[above]?.push(at);
  });
  children.forEach((siblings) => siblings.sort((a, b) => sizes[b] - sizes[a]));
  const levels = Math.min(extent(depths)[1] + 1, MOST_LEVELS);
  let top = 0;

  const trail = element("span", { className: "trail" });
  parent.append(element("div", { className: "legend" }, trail, ramp && rampLegend(ramp)));
  const view = chart(parent, title, levels * LEVEL_HEIGHT, draw);

  function zoom(node) {
    top = node;
    const steps = [];
    for (let above = parents[top]; above != null; above = parents[above]) {
      steps.unshift(element("button", { title: names[above], onclick: () => zoom(above) }, shortened(names[above], 30)));
    }
    trail.replaceChildren(...steps);
    view.redraw();
    view.focus();
  }

  function draw(width) {
    const rows = Array.from({ length: levels }, () => []);
    const place = (node, level, x, room) => {
      const target = node === top ? parents[node] : children[node].length ? node : null;
      const choose = target == null ? null : () => zoom(target);
      rows[level].push({ x, y: level * LEVEL_HEIGHT, width: room, height: LEVEL_HEIGHT - 1, key: node, tip: () => tip(node), choose });
      // Rounded sizes can add up to more than their parent's.
      const total = Math.max(sizes[node], children[node].reduce((sum, child) => sum + sizes[child], 0));
      for (const child of level + 1 < levels ? children[node].filter((each) => sizes[each] > 0) : []) {
        const share = (room * sizes[child]) / total;
        place(child, level + 1, x, share);
        x += share;
      }
    };
    place(top, 0, 0, width);
    return { rows, shapes: rows.flat().map(nodeShape) };
  }

  function nodeShape({ x, y, width, height, key: node }) {
    const box = shape("rect", { class: "solid", x, y, width: Math.max(width - 1, width / 2), height, colour: tinted(colour(node)) });
    const name = width > 40 && fitted(names[node], width - 8);
    const lines = name ? [name, figure(node)].filter((text) => text && textWidth(text) <= width - 8) : [];
    const middle = (at) => y + height / 2 + LINE_HEIGHT * (at - (lines.length - 1) / 2);
    return group("node", [box, ...lines.map((text, at) => label(text, x + width / 2, middle(at)))]);
  }
}
