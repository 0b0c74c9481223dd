// Card tables. They draw only what the scene's text and moves say, so they hold no secrets.

const SUITS = { S: "♠", H: "♥", C: "♣", D: "♦" };
const RANKS = "23456789TJQKA";

// "QS", "SQ", "Qs" and "♠Q" are all "Q♠". A name that is no card gives undefined.
function cardOf(name) {
  const plain = name.replace("10", "T").replace(/[shcd]/i, (x) => SUITS[x.toUpperCase()]);
  const [rank, suit] = [plain.match(/[2-9TJQKA]/), plain.match(/[♠♥♣♦]/)];
  if (rank && suit && plain.length === 2) return rank[0] + suit[0];
}

function drawCard(canvas, card, x, y, size) {
  canvas.box(card ? "face" : "back", x, y, size, 1.4 * size, 0.09 * size);
  if (!card) return;
  const [ink, suit] = [/[♥♦]/.test(card) ? "red bold" : "black bold", `${card[1]}\ufe0e`];
  canvas.text(ink, x - 0.26 * size, y - 0.48 * size, 0.32 * size, card[0].replace("T", "10"));
  canvas.text(ink, x - 0.26 * size, y - 0.17 * size, 0.34 * size, suit);
  canvas.text(ink, x + 0.22 * size, y + 0.38 * size, 0.5 * size, suit);
}

function fan(canvas, cards, x, y, size, room) {
  const step = Math.min(cards[0] ? 1.08 * size : 0.2, (room - size) / (cards.length - 1 || 1));
  cards.forEach((card, i) => {
    const at = x + (i - (cards.length - 1) / 2) * step;
    const visible = i === cards.length - 1 ? size : Math.min(size, step);
    drawCard(canvas, card, at, y, size);
    const strip = [at - (size - visible) / 2, y, visible, 1.4 * size];
    if (card) canvas.spot(card, strip[0], y + 0.4 * size, visible, 0.5 * size, 0.08, strip);
  });
}

const byRank = (a, b) =>
  "♠♥♣♦".indexOf(a[1]) - "♠♥♣♦".indexOf(b[1]) || RANKS.indexOf(b[0]) - RANKS.indexOf(a[0]);

// `read` gives, by seat, the `hands` that are known, the `trick` and `notes`; and the `shared`
// cards and `facts` of the table.
const cardTable = (read) => (canvas, scene) => {
  const { hands, trick = [], notes = [], shared = [], facts = [], unknown = 3 } = read(scene);
  const count = scene.names.length;
  canvas.ground("felt", -6, -5.6, 12, 10.7);
  canvas.text("white", 0, -5.2, 0.32, facts.join("  ·  "));
  fan(canvas, shared, 0, -0.4, 1.2, 5);
  for (const seat of range(count)) {
    const angle = (2 * Math.PI * (seat - scene.near)) / count;
    const [dx, dy] = [-Math.sin(angle), Math.cos(angle)];
    const [isNear, isSide] = [seat === scene.near, Math.abs(dx) > 0.1];
    const [x, y] = isNear ? [0, 3.75] : [4.1 * dx, 2.85 * dy - 0.4];
    const hand = hands[seat]?.toSorted(byRank) ?? Array(scene.isOver ? 0 : unknown).fill(null);
    const half = isSide && hand.length > 7 ? Math.ceil(hand.length / 2) : 0;
    const [size, room] = isNear ? [1.5, 11.4] : [count > 5 ? 0.7 : 1, isSide ? 3.6 : 9];
    fan(canvas, hand.slice(0, half), x, y, size, room);
    fan(canvas, hand.slice(half), x, y + (half ? 0.85 : 0), size, room);
    const said = scene.moves.filter((move) => move.seat === seat && !cardOf(move.name));
    const words = said.slice(-2).map((move) => move.name).join(", ");
    const top = y - 0.7 * size - 0.72;
    const isMover = scene.turn.includes(seat);
    canvas.box(isMover ? "yellow" : "plate", x, top, 3.2, 0.46, 0.23);
    const title = [scene.names[seat], notes[seat]].filter(Boolean).join(" · ");
    canvas.text(isMover ? "black bold" : "white bold", x, top, 0.3, title);
    canvas.text("white", x, top + 0.46, 0.28, words);
    if (!trick[seat]) continue;
    drawCard(canvas, trick[seat], 1.2 * dx, 0.85 * dy - 0.35, 1.1);
    canvas.spot(trick[seat], 1.2 * dx, 0.85 * dy - 0.35, 1.1, 1.54);
  }
  return (move) => [[cardOf(move.name)]];
};

// A text lists a suit a line: for one seat, for numbered seats, or for four around a compass.
function handsIn({ text, viewer }) {
  const holding = /([SHDC♠♥♦♣]):?((?: (?:none|[AKQJT\d]+))*)/g;
  const lines = text.split(/^(?:Tricks|Passed Cards):/m)[0].split("\n");
  const suits = lines
    .filter((line) => !line.replace(holding, "").trim())
    .flatMap((line) => [...line.matchAll(holding)])
    .map(([, suit, ranks]) => (ranks.match(/10|[2-9TJQKA]/g) ?? []).map((x) => cardOf(x + suit)));
  const hand = (first, step = 1) => range(4).flatMap((i) => suits[first + i * step]);
  const numbered = captures(text, /^Player: (\d+)/gm).map((seat, i) => [seat, hand(4 * i)]);
  if (numbered.length) return Object.fromEntries(numbered);
  if (suits.length === 16) return [hand(0), hand(5, 2), hand(12), hand(4, 2)];
  const dummy = "NESW".indexOf(text.match(/Dummy is (.)/)?.[1]);
  return { [viewer]: hand(0), ...(suits.length === 8 && { [dummy]: hand(4) }) };
}

// Each trick as pairs of a seat and a card. Bridge names the seats, and the others use columns.
function tricksIn({ text, names }) {
  const named = captures(text, /^Trick \d+\.(.*)/gm).map((line) =>
    [...line.matchAll(/(\w)\w+: (.\w+)/g)].map((x) => ["NESW".indexOf(x[1]), cardOf(x[2])]));
  const rows = text.match(/^(?:N  E  S  W|0  1  2).*\n((?:.+\n?)*)/m)?.[1].trimEnd().split("\n");
  const inColumns = (row) =>
    [...row.matchAll(/\S\S/g)].map((x) => [(x.index / 3) % names.length, cardOf(x[0])]);
  return rows?.map(inColumns) ?? named;
}

// `score` finds the seats' numbers in the text, and `unit` says what they count.
const trickTaking = (score, unit) => cardTable((scene) => {
  const [hands, tricks] = [handsIn(scene), tricksIn(scene)];
  const played = tricks.flat().map(([, card]) => card); // A finished game lists the whole deal.
  for (const seat in hands) hands[seat] = hands[seat].filter((card) => !played.includes(card));
  const facts = scene.text.match(/^(Pass Dir|Trump|Upcard|Contract|Declarer tri|Score: N).*/gm);
  const notes = (scene.text.match(score)?.[1]?.match(/-?\d+/g) ?? []).map((x) => `${unit} ${x}`);
  return { hands, trick: Object.fromEntries(tricks.at(-1) ?? []), notes, facts: facts ?? [] };
});

// It writes cards as Unicode's playing cards, in which a knight stands between jack and queen.
function skat({ text, viewer }) {
  const cards = (line = "") => (line.match(/[🂡-🃞]/gu) ?? []).map((sign) => {
    const code = sign.codePointAt(0) - 0x1f0a1;
    return "A23456789TJ?QK"[code % 16] + "♠♥♦♣"[code >> 4];
  });
  const all = captures(text, /^Player \d:(.*)/gm).map((line) => cards(line));
  const tricks = [...text.matchAll(/Leader: ?(\d)([^|\n]*)/g)];
  const [, leader, line] = tricks.find((found) => cards(found[2]).length) ?? [];
  const hands = all.length ? all : { [viewer]: cards(text.match(/Hand:([^|]*)/)[1]) };
  const trick = Object.fromEntries(cards(line).map((card, i) => [(+leader + i) % 3, card]));
  const hidden = cards(text.match(/Skat:([^|\n]*)/)[1]).join(" ");
  const facts = text.match(/(Game( Type)?: ?(?!unk)\w+|Points \(.*)/g) ?? [];
  return { hands, trick, facts: hidden ? [...facts, `Skat: ${hidden}`] : facts };
}

function kuhn({ text, viewer, names }) {
  const card = (id) => [`${RANKS.slice(-2 - names.length)[id]}♠`];
  const dealt = text.match(/\d+/g).map(card);
  const facts = [`Pot: ${names.length + text.split("b").length - 1}`];
  return { hands: viewer === null ? dealt : { [viewer]: dealt[0] }, facts, unknown: 1 };
}

function leduc({ text, viewer, names, game }) {
  const suits = game.includes("suit_isomorphism=True") ? 1 : 2;
  const ranks = RANKS.slice(-2 - names.length);
  const card = (id) => (id >= 0 ? [ranks[Math.floor(id / suits)] + "♠♥"[id % suits]] : []);
  const [shared, ...dealt] = text.match(/Cards .*: (.*) /)?.[1].split(" ").map(card) ??
    [/Public: (\d+)/, /Private: (\d+)/].map((pattern) => card(text.match(pattern)?.[1]));
  const hands = viewer === null ? dealt : { [viewer]: dealt[0] };
  return { hands, shared, ...chipsIn(text), unknown: 1 };
}

function holdem({ text, viewer }) {
  const cards = (line) => (line.match(/\w\w/g) ?? []).map(cardOf);
  const dealt = captures(text, /(?:P\d+ Cards|Private): (\w*)/g).map(cards);
  const shared = cards(text.match(/(?:BoardCards|Public:) (\w*)/)[1]);
  const hands = viewer === null ? dealt : { [viewer]: dealt[0] };
  return { hands, shared, ...chipsIn(text), unknown: dealt[0].length };
}

function chipsIn(text) {
  const left = text.match(/Money[^:]*: ([\d. ]+)/)?.[1].split(" ").map((x) => `has ${x}`);
  const spent = captures(text, /P\d+: (\d+)/g).map((x) => `put in ${x}`);
  return { notes: left ?? spent, facts: text.match(/Pot: \d+/g) ?? [] };
}

function hanabi(canvas, { text, viewer, names, turn, last }) {
  const COLOURS = { R: "red", Y: "yellow", G: "green", W: "white", B: "blue", X: "plate" };
  const line = (name) => text.match(`${name}: ?(.*)`)[1];
  const card = ([colour, rank], x, y, size) => {
    canvas.box(`stone ${COLOURS[colour]}`, x, y, size, 1.25 * size, 0.12 * size);
    const ink = /[YW]/.test(colour) ? "black bold" : "white bold";
    canvas.text(ink, x, y - 0.08 * size, 0.6 * size, rank.replace("X", "?").replace("0", "–"));
    canvas.text(ink, x, y + 0.4 * size, 0.24 * size, colour.replace("X", ""));
  };
  const listed = text.split("-----").map((part) => [...part.matchAll(/(\w\w) \|\| (..)\|(\w*)/g)]);
  const hands = names.map((_, seat) => listed.at(seat - (viewer ?? 0))); // The viewer's is first.
  const floor = 2.2 + 2.1 * names.length;
  canvas.ground("felt", -3.1, -1.5, 9.6, floor + 2.9);
  line("Fireworks").match(/\w\d/g).forEach((top, i) => card(top, 1.35 * i, -0.2, 1.15));
  ["Life tokens", "Info tokens", "Deck size"].forEach((name, i) =>
    canvas.text("white", -1.85, 0.45 * i - 0.65, 0.26, `${name}: ${line(name)}`));
  hands.forEach((hand, seat) => {
    const [y, isMover] = [2 + 2.1 * seat, turn.includes(seat)];
    canvas.box(isMover ? "yellow" : "plate", -1.85, y, 1.9, 0.46, 0.23);
    canvas.text(isMover ? "black bold" : "white bold", -1.85, y, 0.28, names[seat]);
    hand.forEach(([, face, told, possible], i) => {
      card(face === "XX" ? told : face, 1.35 * i, y, 1.15);
      canvas.text("white", 1.35 * i, y + 0.93, 0.18, possible);
      canvas.spot(`${seat}:${i}`, 1.35 * i, y + 0.5, 1.15, 0.4, 0.1, [1.35 * i, y, 1.15, 1.44]);
    });
  });
  (line("Discards").match(/\w\d/g) ?? []).sort().forEach((face, i) =>
    card(face, 0.45 * (i % 20) - 2.6, floor - 0.5 + 0.6 * Math.floor(i / 20), 0.42));
  return (move) => {
    if (last.includes(move)) return [];
    const [, ahead, clue] = move.name.match(/\+(\d) \w+ (.)/) ?? [];
    if (!ahead) return [[`${move.seat}:${move.name.match(/\d/)}`]];
    const seat = (move.seat + +ahead) % names.length;
    return hands[seat].flatMap(([, face], i) => (face.includes(clue) ? [[`${seat}:${i}`]] : []));
  };
}
