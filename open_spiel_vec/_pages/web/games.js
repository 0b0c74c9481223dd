// Each game that has a drawing, with what its seats are called. Any other shows its text.

const rowsOf = (pattern) => (text) => captures(text, pattern).map((row) => row.replaceAll(" ", ""));
const byNumbers = (row, column) => `${row},${column}`;
const fenRows = (text) => text.split(" ")[0].replace(/\d/g, (n) => ".".repeat(n)).split("/");

// Rows that begin with their number, above a line of letters.
function numberedRows(text) {
  const letters = text.match(/^ +([a-z]+)$/m);
  return text.slice(0, letters.index - 1).split("\n").map((row) => row.slice(-letters[1].length));
}

const [BLACK_FIRST, WHITE_FIRST] = [["Black", "White"], ["White", "Black"]];
const COMPASS = ["North", "East", "South", "West"];
const PLAIN_ROWS = rowsOf(/^([.xo]+)$/gm);
const HEX = { seats: ["Red", "Blue"], draw: hexGrid };
const CROSSES = {
  seats: ["X", "O"],
  draw: grid({ ground: "paper", read: PLAIN_ROWS, piece: noughtOrCross, name: byNumbers }),
};
const draughts = (looks, far) =>
  grid({ ground: "squares", read: numberedRows, piece: stones(looks, 0.37), far });

const GAMES = {
  chess: {
    seats: BLACK_FIRST,
    near: 1,
    draw: grid({ ground: "squares", read: fenRows, piece: chessman, far: 0 }),
  },
  go: {
    seats: BLACK_FIRST,
    draw: grid({
      ground: "wood",
      read: rowsOf(/^ ?\d+ ([+XO]+)$/gm),
      piece: stones({ X: "black", O: "white" }, 0.47),
      name: (row, column, height) => fromBottom(row, column + (column > 7), height), // No "i".
    }),
  },
  othello: {
    seats: BLACK_FIRST,
    draw: grid({
      ground: "felt",
      read: rowsOf(/^\d ([-xo ]+)\d$/gm),
      piece: stones({ x: "black", o: "white" }),
      name: fromTop,
    }),
  },
  connect_four: {
    seats: ["Red", "Yellow"],
    draw: grid({
      ground: "rack",
      read: PLAIN_ROWS,
      piece: stones({ x: "red", o: "yellow" }),
      name: byNumbers,
      falls: true,
    }),
  },
  checkers: {
    seats: WHITE_FIRST,
    draw: draughts({ o: "white", "+": "black", 8: "white king", "*": "black king" }, 1),
  },
  breakthrough: { seats: BLACK_FIRST, draw: draughts({ b: "black", w: "white" }, 0) },
  clobber: { seats: WHITE_FIRST, draw: draughts({ o: "white", x: "black" }) },
  lines_of_action: { seats: BLACK_FIRST, draw: draughts({ x: "black", o: "white" }) },
  tic_tac_toe: CROSSES,
  phantom_ttt: CROSSES,
  mnk: CROSSES,
  hex: HEX,
  dark_hex: HEX,
  backgammon: { seats: BLACK_FIRST, draw: backgammon },
  2048: { draw: slidingTiles, takesArrows: true },
  hearts: { seats: COMPASS, draw: trickTaking(/^Points:([^]*)/m, "points") },
  euchre: { seats: COMPASS, draw: trickTaking(/^Points:([^]*)/m, "points") },
  spades: { seats: COMPASS, draw: trickTaking(/Tricks taken:\s+.*\n(.*)/, "tricks") },
  oh_hell: { draw: trickTaking(/Tricks Won:(.*)/, "tricks") },
  bridge: { seats: COMPASS, draw: trickTaking() },
  skat: { draw: cardTable(skat) },
  kuhn_poker: { draw: cardTable(kuhn) },
  leduc_poker: { draw: cardTable(leduc) },
  universal_poker: { draw: cardTable(holdem) },
  hanabi: { draw: hanabi },
};
