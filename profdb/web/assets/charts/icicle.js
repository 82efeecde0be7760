// A tree from the top down, each node as wide as its size. Choosing a node zooms into it, and the top one back out.
//
// `names`, `parents` and `sizes` have one entry for each node, and a parent comes before its children.
// `colour`, `figure` and `tip` take a node's position. A `ramp` explains the colours.
// `leftOut` counts the nodes that the tree was cut by. The URL keeps the top node's path as `node`.

const MOST_LEVELS = 6;
const LEVEL_HEIGHT = 50;

function icicle(parent, { title, names, parents, sizes, colour, figure, tip, ramp, leftOut }) {
  const children = names.map(() => []);
  const [depths, paths] = [[], []];
  parents.forEach((above, at) => {
    depths[at] = above == null ? 0 : depths[above] + 1;
    paths[at] = above == null ? "" : `${paths[above]}${names[at]}/`;
    children[above]?.push(at);
  });
  children.forEach((siblings) => siblings.sort((a, b) => sizes[b] - sizes[a]));
  const allLevels = extent(depths)[1] + 1;
  const levels = Math.min(allLevels, MOST_LEVELS);
  let top = paths.findLastIndex((path) => `${chosen("node") ?? ""}/`.startsWith(path));

  const trail = element("span", { className: "trail" });
  parent.append(element("div", { className: "legend" }, trail, ramp && rampLegend(ramp)));
  const view = chart(parent, title, levels * LEVEL_HEIGHT, draw);
  const cuts = [
    chosen("node") && paths[top] !== `${chosen("node")}/` && `This tree does not hold ${shortened(chosen("node"), 100)}.`,
    allLevels > levels && `${levels} of ${allLevels} levels show at once, and zooming in shows the others.`,
    leftOut > 0 && `The smallest ${counted(leftOut, "node")} ${leftOut > 1 ? "are" : "is"} left out.`,
  ];
  if (cuts.some(Boolean)) parent.append(aside(cuts.filter(Boolean).join(" ")));
  drawTrail();

  function zoom(node) {
    top = node;
    remember({ node: paths[top].slice(0, -1) });
    drawTrail();
    view.redraw();
    view.focus();
  }

  function drawTrail() {
    const steps = [];
    for (let above = parents[top]; above != null; above = parents[above]) {
      steps.unshift(element("button", { title: names[above], onclick: () => zoom(above) }, shortened(names[above], 30)));
    }
    trail.replaceChildren(...steps);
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
