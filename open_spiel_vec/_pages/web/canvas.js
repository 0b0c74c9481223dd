// Shapes, and the spots by which moves are shown and clicked. A cell or a card is about 1 wide.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children); // A string becomes text, and never markup.
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const range = (count) => [...Array(count).keys()];
const captures = (text, pattern) => [...text.matchAll(pattern)].map((found) => found[1]);
const percent = (share) => `${Math.round(100 * share)}%`;
const startsWith = (path, start) => start.every((spot, i) => path[i] === spot);

class Canvas {
  constructor(svg) {
    this.svg = svg;
    this.spots = new Map();
    svg.replaceChildren();
  }

  add(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return this.svg.appendChild(filled(node, attributes, children));
  }

  ground(look, x, y, width, height) {
    this.svg.setAttribute("viewBox", [x, y, width, height].join(" "));
    this.add("rect", { class: look, x, y, width, height, rx: width / 50 });
  }

  box(look, x, y, width, height = width, rx = 0) {
    const corner = { x: x - width / 2, y: y - height / 2 };
    return this.add("rect", { class: look, ...corner, width, height, rx });
  }

  disc(look, cx, cy, r) {
    this.add("circle", { class: look, cx, cy, r });
  }

  path(look, d, x = 0, y = 0, scale = 1) {
    this.add("path", { class: look, d, transform: `translate(${x} ${y}) scale(${scale})` });
  }

  text(look, x, y, size, words) {
    this.add("text", { class: look, transform: `translate(${x} ${y}) scale(${size / 16})` }, words);
  }

  // `reach` is the box [x, y, width, height] that takes its clicks, if not its own.
  spot(id, x, y, width, height = width, rx = 0.08, reach = [x, y, width, height]) {
    this.spots.set(id, { x, y, box: [x, y, width, height, rx], reach });
  }

  // A path is the spots that one clicks, in order, to make a move.
  has(path) {
    return path.length > 0 && path.every((id) => this.spots.has(id));
  }

  mark(look, path) {
    for (const id of path) this.box(look, ...this.spots.get(id).box);
  }

  arrows(path, weight) {
    for (let i = 1; i < path.length; i += 2) {
      const [from, to] = [this.spots.get(path[i - 1]), this.spots.get(path[i])];
      const [dx, dy, half] = [to.x - from.x, to.y - from.y, 0.04 + 0.08 * weight];
      const neck = Math.hypot(dx, dy) - 0.5;
      this.add("path", {
        class: "advice",
        opacity: 0.45 + 0.45 * weight,
        d: `M.1 ${half}H${neck}v.12l.3 ${-half - 0.12} -.3 ${-half - 0.12}v.12H.1z`,
        transform: `translate(${from.x} ${from.y}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})`,
      });
    }
  }

  // Moves that share a path, such as promotions, share a badge.
  advise(moves) {
    const shown = moves.filter((move) => move.paths.length && move.share >= 0.02);
    const groups = [...Map.groupBy(shown, (move) => move.paths[0].join(" ")).values()].reverse();
    const total = (group) => group.reduce((sum, move) => sum + move.share, 0);
    const size = this.svg.viewBox.baseVal.width > 10 ? 0.3 : 0.24;
    for (const group of groups) this.arrows(group[0].paths[0], total(group));
    for (const group of groups) {
      const { x, y } = this.spots.get(group[0].paths[0].at(-1));
      const words = percent(total(group));
      const badge = this.box("advice", x, y, size * (0.7 * words.length + 0.6), 1.5 * size, 0.2);
      badge.style.opacity = 0.75 + total(group);
      this.text("white bold", x, y, size, words);
    }
  }

  offer(paths, picked, onPick) {
    const next = new Map(paths.map((path) => [path[picked.length], path.length - picked.length]));
    this.mark("picked", picked);
    this.arrows(picked, 1);
    for (const [id, clicksLeft] of next) {
      const { x, y, reach } = this.spots.get(id);
      const isSource = clicksLeft > 1 && picked.length % 2 === 0;
      if (isSource) this.mark("source", [id]);
      else if (next.size < 25) this.disc("dot", x, y, 0.1);
      const target = this.box("target", ...reach, 0.1);
      target.dataset.spot = id;
      target.onclick = () => onPick(id);
    }
  }
}
