// Boards. A drawing takes a canvas and a scene, and returns the function from a move to its paths.

const letter = (column) => String.fromCharCode(97 + column);
const fromTop = (row, column) => letter(column) + (row + 1);
const fromBottom = (row, column, height) => letter(column) + (height - row);
const namedCells = (move) => [(move.squares ?? move.name).match(/\b\d+,\d+|[a-z]\d+/g) ?? []];

const FOOT = "M-13 17v-3q0-2 3-3h20q3 1 3 3v3z";
const CHESSMEN = {
  p: "M-7 11q4-6 4-12h-3v-2l3-1.5a6 6 0 1 1 6 0l3 1.5v2h-3q0 6 4 12z",
  r: "M-9 11l2-16-3-3v-8h4.5v3h3v-3h5v3h3v-3h4.5v8l-3 3 2 16zM-7-5h14",
  n: "M-8 11q0-6 7-12q-4 0-7 3.5q-4 1-6-4l8-11 0-5 4 3q14 1 12 25.5zM-5.5-8.5l1-1",
  b: "M-7 11l3-6c-8-4-5-12 2.5-18a2.5 2.5 0 1 1 3 0c7.5 6 10.5 14 2.5 18l3 6zM0-2l4-6",
  q: "M-9 11l-6-21 8 10 0-14 4.5 12 2.5-16 2.5 16 4.5-12 0 14 8-10-6 21zM-10 6h20",
  k: "M-9 11c-10-14-3-21 7-16v-6h-3v-4h3v-3h4v3h3v4h-3v6c10-5 17 2 7 16zM0-3v13",
};
const CROWN = "M-10 7l-2-13 7 5 5-8 5 8 7-5-2 13z";

function chessman(canvas, x, y, sign) {
  const shape = CHESSMEN[sign.toLowerCase()];
  if (shape) canvas.path(`man ${sign < "a" ? "white" : "black"}`, shape + FOOT, x, y, 1 / 42);
}

// `looks` has each sign's colour, and "king" after it for a crown.
const stones = (looks, radius = 0.4) => (canvas, x, y, sign) => {
  if (looks[sign]) canvas.disc(`stone ${looks[sign]}`, x, y, radius);
  if (looks[sign]?.endsWith("king")) canvas.path("yellow", CROWN, x, y, 1 / 50);
};

function noughtOrCross(canvas, x, y, sign) {
  if (sign === "x") canvas.path("pen red", "M-1-1l2 2m0-2l-2 2", x, y, 0.22);
  if (sign === "o") canvas.path("pen blue", "M0-1.1a1.1 1.1 0 1 0 .01 0z", x, y, 0.22);
}

function tile(canvas, x, y, number) {
  if (number === "0") return;
  const rank = Math.log2(number);
  const colour = `hsl(${58 - 11 * rank} 80% ${Math.max(58, 94 - 6 * rank)}%)`;
  canvas.box("", x, y, 0.92, 0.92, 0.08).style.fill = colour;
  canvas.text("black bold", x, y, Math.min(0.42, 1.2 / number.length), number);
}

// How one cell of each kind of ground is drawn. The last argument says which neighbours it has.
const CELLS = {
  squares: (canvas, x, y) => canvas.box((x + y) % 2 ? "dark" : "light", x, y, 1),
  felt: (canvas, x, y) => canvas.box("line", x, y, 1),
  paper: (canvas, x, y) => canvas.box("blank", x, y, 0.92, 0.92, 0.08),
  rack: (canvas, x, y) => canvas.disc("hole", x, y, 0.4),
  wood: (canvas, x, y, [left, right, up, down]) =>
    canvas.path("line", `M${-left / 2} 0H${right / 2}M0 ${-up / 2}V${down / 2}`, x, y),
};

// `read` gives the rows of signs. The board is turned for the seat `far`, who starts at the top.
const grid = ({ ground, read, piece, name = fromBottom, far, falls }) => (canvas, scene) => {
  const rows = read(scene.text);
  const [height, width, isTurned] = [rows.length, rows[0].length, scene.near === far];
  const isLettered = /^[a-z]/.test(name(0, 0, height));
  const margin = isLettered ? 0.95 : 0.65;
  canvas.ground(ground, -margin, -margin, width - 1 + 2 * margin, height - 1 + 2 * margin);
  for (const [row, signs] of rows.entries()) {
    for (const [column, sign] of [...signs].entries()) {
      const [x, y] = isTurned ? [width - 1 - column, height - 1 - row] : [column, row];
      const [id, isRound] = [name(row, column, height), ground === "wood" || falls];
      CELLS[ground](canvas, x, y, [x > 0, x < width - 1, y > 0, y < height - 1]);
      piece(canvas, x, y, sign);
      const reach = falls ? [x, (height - 1) / 2, 1, height] : [x, y, 1, 1];
      canvas.spot(id, x, y, 0.92, 0.92, isRound ? 0.46 : 0.08, reach);
      const size = 0.16 + width / 90;
      if (isLettered && x === 0) canvas.text("label", -0.73, y, size, id.slice(1));
      if (isLettered && y === height - 1) canvas.text("label", x, y + 0.72, size, id[0]);
    }
  }
  if (!falls) return namedCells;
  return (move) => {
    const column = move.name.slice(1);
    const empty = rows.filter((signs) => signs[column] === ".").length;
    return [[`${scene.last.includes(move) ? empty : empty - 1},${column}`]];
  };
};

function slidingTiles(canvas, scene) {
  const read = (text) => text.trim().split("\n").map((line) => line.match(/\d+/g));
  canvas.ground("paper", -1.15, -1.15, 5.3, 5.3);
  read(scene.text).forEach((numbers, y) => numbers.forEach((number, x) => {
    CELLS.paper(canvas, x, y);
    tile(canvas, x, y, number);
  }));
  const edges = { Up: [0, -1], Down: [0, 1], Left: [-1, 0], Right: [1, 0] };
  for (const [name, [dx, dy]] of Object.entries(edges)) {
    const [x, y] = [1.5 + 2.3 * dx, 1.5 + 2.3 * dy];
    canvas.path("label", `M${dx} ${dy}L${-dy - dx} ${dx - dy}l${2 * dy} ${-2 * dx}z`, x, y, 0.2);
    canvas.spot(name, x, y, dx ? 0.55 : 3.9, dx ? 3.9 : 0.55);
  }
  return (move) => [[move.name]];
}

function hexGrid(canvas, scene) {
  const rows = captures(scene.text, /^ *((?:[.xyzopq] ?)+)$/gim).map((line) => line.match(/\S/g));
  const [height, width] = [rows.length, rows[0].length];
  const centre = (row, column) => [column + row / 2, row * 0.866];
  const [right, bottom] = centre(height - 1, width - 1);
  canvas.ground("paper", -1.3, -1.2, right + 2.6, bottom + 2.4);
  const corners = [[0, 0], [width - 1, 0], [right, bottom], [(height - 1) / 2, bottom]];
  const outwards = [[0, -0.6], [0.58, -0.2], [0, 0.6], [-0.58, 0.2]];
  corners.forEach((corner, side) => {
    const d = `M${corner}L${corners[(side + 1) % 4]}`;
    canvas.path(`shore ${side % 2 ? "blue" : "red"}`, d, ...outwards[side].map((x) => x * 0.55));
  });
  rows.forEach((signs, row) => signs.forEach((sign, column) => {
    const [x, y] = centre(row, column);
    canvas.path("hexagon", "M0-.577l.5 .289v.577l-.5 .289-.5-.289v-.577z", x, y);
    if (sign !== ".") canvas.disc(`stone ${/[xyz]/i.test(sign) ? "red" : "blue"}`, x, y, 0.38);
    canvas.spot(fromTop(row, column), x, y, 0.86, 0.86, 0.43);
    if (row === 0) canvas.text("label", x, -0.95, 0.3, letter(column));
    if (column === 0) canvas.text("label", x - 1, y + 0.1, 0.3, row + 1);
  }));
  return namedCells;
}

// "14/12*/10" and "20/19(2)" are two hops each, which may be clicked in either order.
function backgammonPaths({ name, seat }) {
  const id = (point) => (isNaN(point) ? point + seat : String(seat ? point - 1 : 24 - point));
  const hops = (name.match(/\S+\/\S+/g) ?? []).flatMap((word) => {
    const points = word.split("(")[0].match(/\w+/g).map(id);
    const own = points.slice(1).map((to, i) => [points[i], to]);
    return word.includes("(2)") ? [...own, ...own] : own;
  });
  return [hops.flat(), hops.toReversed().flat()];
}

function backgammon(canvas, { text, near, turn }) {
  const lines = captures(text, /^\|(.{13})\|$/gm);
  const pile = (seat, count, x, y, step) => {
    const [look, other] = seat ? ["white", "black"] : ["black", "white"];
    for (const i of range(Math.min(count, 5))) canvas.disc(`stone ${look}`, x, y + i * step, 0.44);
    if (count > 5) canvas.text(`${other} bold`, x, y + 4 * step, 0.45, count);
  };
  canvas.ground("squares", -0.9, -5.9, 15, 11.8);
  for (const x of [2.5, 9.5]) canvas.box("light", x, 0, 6, 10.8);
  for (const point of range(24)) {
    const place = point < 12 ? 11 - point : point - 12;
    const x = place + (place > 5);
    const side = (point < 12) === (near === 1) ? 1 : -1; // The near seat's home is at the bottom.
    const signs = (point < 12 ? lines.slice(6) : lines.slice(0, 5)).map((line) => line[x]).join("");
    const count = signs.match(/\d+/)?.[0] ?? signs.replaceAll(".", "").length;
    canvas.path(point % 2 ? "dark" : "felt", `M-.48 0h.96L0 ${-4.5 * side}z`, x, 5.4 * side);
    pile(+signs.includes("o"), +count, x, 4.93 * side, -0.88 * side);
    canvas.text("label", x, 5.66 * side, 0.3, near ? point + 1 : 24 - point);
    canvas.spot(String(point), x, 3.15 * side, 0.96, 4.5);
  }
  for (const [seat, sign] of ["x", "o"].entries()) {
    const side = seat === near ? 1 : -1;
    pile(seat, text.match(/Bar:(.*)/)[1].split(sign).length - 1, 6, -side, -0.88 * side);
    canvas.spot(`Bar${seat}`, 6, -2.7 * side, 0.96, 4.5);
    canvas.box("line", 13.3, 3.15 * side, 0.96, 4.5);
    for (const i of range(+text.match(/X: (\d+), O: (\d+)/)[seat + 1])) {
      canvas.box(`stone ${seat ? "white" : "black"}`, 13.3, (5.2 - 0.29 * i) * side, 0.85, 0.25);
    }
    canvas.spot(`Off${seat}`, 13.3, 3.15 * side, 0.96, 4.5);
  }
  (text.match(/Dice: (.*)/)[1].match(/\d/g) ?? []).forEach((die, i) => {
    canvas.box(`stone ${turn[0] ? "white" : "black"}`, 8.9 + 1.2 * i, 0, 0.9, 0.9, 0.18);
    canvas.text(`bold ${turn[0] ? "black" : "white"}`, 8.9 + 1.2 * i, 0, 0.6, die);
  });
  return backgammonPaths;
}
