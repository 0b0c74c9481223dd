// Replays the games that the page holds or, where it holds none, plays one with the server.

const $ = (id) => document.getElementById(id);
const PAGE = JSON.parse($("data").textContent);
const PAUSE = 600; // Milliseconds between moves that play by themselves.
const ui = { game: null, view: "all", at: 0, picked: [], timer: null, waiting: null, isBusy: false };

const styleOf = (game) => (Object.hasOwn(GAMES, game.kind) ? GAMES[game.kind] : {});
const seatNames = (game) => game.players.map((_, i) => styleOf(game).seats?.[i] ?? `Seat ${i}`);
const frames = () => ui.game.views[ui.view];
const isAtEnd = () => ui.at === frames().length - 1;
const viewer = () => (ui.view === "all" ? null : +ui.view);
const nearSeat = () => viewer() ?? ui.game.seat ?? styleOf(ui.game).near ?? 0;
const nearest = (advice) => advice.find(({ seat }) => seat === nearSeat()) ?? advice[0];
const rounded = (number) => String(+number.toFixed(2)).replace("-", "−");

function button(label, onclick) {
  return Object.assign(html("button", {}, label), { onclick });
}

function outcome(game) {
  const [{ returns }, remark] = [game, game.remark && ` (${game.remark})`];
  if (!returns) return `No result${remark}`;
  const best = seatNames(game).filter((_, seat) => returns[seat] === Math.max(...returns));
  const isEven = best.length === returns.length;
  if (isEven) return game.isDuel ? `Draw${remark}` : `Score ${rounded(returns[0])}${remark}`;
  return `${best.join(" and ")} ${best.length > 1 ? "win" : "wins"}${remark}`;
}

// The position

function drawBoard(frame, legal, advice) {
  const { game } = ui;
  const canvas = new Canvas($("board"));
  const moves = frames().slice(0, ui.at + 1).flatMap((each) => each.last);
  const seats = { names: seatNames(game), viewer: viewer(), near: nearSeat() };
  const scene = { ...frame, ...seats, moves, game: game.game, isOver: isAtEnd() && !game.isOn };
  let pathsOf;
  try {
    pathsOf = styleOf(game).draw?.(canvas, scene);
  } catch (error) {
    console.warn(error); // A variant of the game whose text is different still shows that text.
  }
  $("stage").classList.toggle("plain", !pathsOf);
  const located = (move) => ({ ...move, paths: pathsOf?.(move).filter((x) => canvas.has(x)) ?? [] });
  for (const move of frame.last) canvas.mark("last", located(move).paths[0] ?? []);
  const fits = (path) => startsWith(path, ui.picked);
  const offered = legal.map(located).filter((move) => !ui.picked.length || move.paths.some(fits));
  const paths = offered.flatMap((move) => move.paths).filter(fits);
  if (ui.picked.length) $("board").onclick = (event) => event.target.dataset.spot ?? pick(null);
  else $("board").onclick = null;
  canvas.offer(paths.filter((path) => path.length > ui.picked.length), ui.picked, (spot) => {
    const path = [...ui.picked, spot];
    const meant = offered.filter((move) => move.paths.some((each) => startsWith(each, path)));
    const isWhole = meant.every((move) => move.paths.some((each) => `${each}` === `${path}`));
    // A promotion, or a card that can be played or discarded, is settled among the named moves.
    if (isWhole && (meant.length === 1 || game.kind === "backgammon")) play(meant[0]);
    else pick(path);
  });
  canvas.advise(advice?.moves.map(located) ?? []);
  return offered;
}

function pick(path) {
  ui.picked = path ?? [];
  render();
}

function drawAdvice(advice) {
  const played = frames()[ui.at + 1]?.last.find((move) => move.seat === advice?.seat);
  const rows = advice?.moves.map((move) => html(
    "li",
    { style: `--share: ${percent(move.share)}` },
    html("span", {}, move.name, move.id === played?.id ? " ✓" : ""),
    percent(move.share),
  ));
  $("shares").replaceChildren(...(rows ?? []));
  const value = advice?.value == null ? "" : `, expects ${rounded(advice.value)}`;
  const adviser = advice && `${PAGE.adviser}, as ${seatNames(ui.game)[advice.seat]}${value}`;
  $("adviser").textContent = adviser ?? "";
  $("advice").hidden = !advice;
}

// One seat's value. Where one's gain is the other's loss, both turns give a point.
function drawGraph() {
  const points = frames().flatMap(({ advice: all }, at) => {
    const advice = nearest(all);
    const isOwn = advice?.seat === nearSeat();
    const counts = advice?.value != null && (isOwn || ui.game.isDuel);
    return counts ? [[at, isOwn ? advice.value : -advice.value]] : [];
  });
  $("value").hidden = !points.length;
  if (!points.length) return;
  const canvas = new Canvas($("graph"));
  const reach = points.reduce((most, [, value]) => Math.max(most, Math.abs(value)), 1);
  const x = (at) => (300 * at) / Math.max(1, frames().length - 1);
  const line = points.map(([at, value]) => [x(at), (-40 * value) / reach]);
  canvas.path("area", `M${line[0][0]} 0L${line.join(" ")}V0z`);
  canvas.path("axis", `M0 0H300M${x(ui.at)} -44v88`);
  canvas.path("curve", `M${line[0]}L${line.join(" ")}`);
  for (const y of [-1, 0, 1]) canvas.text("label", -20, -40 * y, 11, rounded(y * reach));
  $("valued").textContent = `Value for ${seatNames(ui.game)[nearSeat()]}`;
}

function status(frame) {
  const names = seatNames(ui.game);
  const last = frame.last.map((move) => `${names[move.seat]} played ${move.name}.`);
  const movers = frame.turn.map((seat) => names[seat]).join(" and ") || "Others";
  const next = frame.turn.includes(ui.game.seat) && isAtEnd() ? "Your turn" : `${movers} to move`;
  return [...last, `${isAtEnd() && !ui.game.isOn ? outcome(ui.game) : next}.`].join(" ");
}

function render() {
  const [frame, { game }] = [frames()[ui.at], ui];
  const advice = nearest(frame.advice);
  const offered = drawBoard(frame, isAtEnd() ? game.legal ?? [] : [], advice);
  const typed = $("typed").value.trim().toLowerCase();
  const isTyped = (move) => move.name.toLowerCase().split(" ").at(-1) === typed;
  const named = offered.filter((move) => move.name.toLowerCase().includes(typed));
  const hadFocus = $("legal").contains(document.activeElement);
  named.sort((a, b) => isTyped(b) - isTyped(a));
  $("legal").replaceChildren(...named.map((move) => button(move.name, () => play(move))));
  if (hadFocus) $("legal").focus({ preventScroll: true });
  $("text").textContent = $("plain").textContent = frame.text;
  $("status").textContent = status(frame);
  Object.assign($("slider"), { max: frames().length - 1, value: ui.at });
  $("count").textContent = `${ui.at} / ${frames().length - 1}`;
  $("log").querySelector(".now")?.classList.remove("now");
  const entry = $("log").querySelector(`[data-at="${ui.at}"]`);
  entry?.classList.add("now");
  if (entry) $("log").scrollTop = entry.offsetTop - $("log").clientHeight / 2;
  drawAdvice(advice);
  drawGraph();
}

function go(at) {
  ui.at = Math.max(0, Math.min(frames().length - 1, at));
  if (isAtEnd()) setPlaying(false);
  pick(null);
}

function setPlaying(isPlaying) {
  clearInterval(ui.timer);
  ui.timer = isPlaying ? setInterval(() => go(ui.at + 1), PAUSE) : null;
  $("run").textContent = isPlaying ? "Pause" : "Play";
  if (isPlaying && isAtEnd()) go(0);
}

// The game

function show(game, view, at) {
  const [names, views] = [seatNames(game), Object.keys(game.views)];
  Object.assign(ui, { game, view: views.includes(view) ? view : views.at(-1) });
  $("title").textContent = $("title").title = document.title = game.game.replace(/\(\)$/, "");
  $("players").replaceChildren(...names.map((name, seat) => html(
    "li",
    {},
    html("b", {}, name),
    html("span", {}, game.players[seat]),
    game.returns ? rounded(game.returns[seat]) : "",
  )));
  const label = (key) => (key === "all" ? "Everything" : `What ${names[key]} sees`);
  $("view").replaceChildren(...views.map((key) => new Option(label(key), key)));
  Object.assign($("view"), { value: ui.view, hidden: views.length < 2 });
  const entries = frames().flatMap(({ last }, at) => last.map((move) =>
    html("li", { "data-at": at, title: names[move.seat] }, move.name)));
  $("log").replaceChildren();
  for (const entry of entries) $("log").append(entry);
  go(at);
}

async function openGame(index) {
  const { packed, ...heading } = PAGE.games[index];
  const bytes = Uint8Array.from(atob(packed), (sign) => sign.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const game = { ...heading, ...(await new Response(stream).json()) };
  if ($("games").selectedIndex === index) show(game, ui.view, 0);
}

// Playing

function play(move) {
  $("typed").value = "";
  ask("move", { action: move.id });
}

async function ask(deed, details = {}) {
  if (ui.isBusy) return;
  clearTimeout(ui.waiting);
  document.body.ariaBusy = ui.isBusy = true;
  try {
    const body = JSON.stringify({ ...details, stamp: ui.game?.stamp });
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(deed, { method: "POST", headers, body });
    const game = await reply.json();
    $("note").textContent = game.error ?? "";
    if (!ui.game) $("seat").prepend(...seatNames(game).map((x, i) => new Option(`Play ${x}`, i)));
    if (!ui.game || game.seat !== ui.game.seat) $("seat").value = game.seat ?? "null";
    for (const id of ["undo", "hint", "save"]) $(id).disabled = !game.allows.includes(id);
    const staysBack = deed === "wait" && !isAtEnd(); // One who looks back is not pulled away.
    show(game, game.seat === null ? ui.view : "all", staysBack ? ui.at : Infinity);
    const pause = game.players.length > 2 || game.seat === null ? PAUSE : PAUSE / 3;
    if (game.allows.includes("wait") && !game.failed) ui.waiting = setTimeout(ask, pause, "wait");
    if (game.file) download(game.file);
  } catch {
    $("note").textContent = "The server does not answer. If it is still running, reload the page.";
  }
  document.body.ariaBusy = ui.isBusy = false;
}

function download({ name, text }) {
  html("a", { href: URL.createObjectURL(new Blob([text])), download: name }).click();
}

// The controls

const CLICKS = {
  first: () => go(0),
  back: () => go(ui.at - 1),
  run: () => setPlaying(!ui.timer),
  next: () => go(ui.at + 1),
  end: () => go(Infinity),
  log: ({ target }) => target.dataset.at && go(+target.dataset.at),
  new: () => ask("new", { seat: JSON.parse($("seat").value) }),
  undo: () => ask("undo"),
  hint: () => ask("hint"),
  save: () => ask("save"),
};
const KEYS = { Home: "first", ArrowLeft: "back", p: "run", ArrowRight: "next", End: "end" };
if (!PAGE.games) Object.assign(KEYS, { u: "undo", h: "hint" });

for (const [id, onclick] of Object.entries(CLICKS)) $(id).onclick = onclick;
$("slider").oninput = () => go(+$("slider").value);
$("games").onchange = () => openGame($("games").selectedIndex);
$("typed").oninput = render;
$("typed").onkeydown = ({ key }) => {
  if (key === "Enter" && $("typed").value.trim()) $("legal").firstChild?.click();
};
$("view").onchange = () => {
  const [{ plies }, view] = [ui.game, $("view").value];
  show(ui.game, view, plies[view].findLastIndex((ply) => ply <= plies[ui.view][ui.at]));
};
document.onkeydown = (event) => {
  if (!ui.game) return;
  if (event.key === "Escape") return pick(null);
  if (event.altKey || event.ctrlKey || event.metaKey || event.target === $("typed")) return;
  const slides = styleOf(ui.game).takesArrows && ui.game.isOn && isAtEnd() && /^Arr/.test(event.key);
  if (!slides && !KEYS[event.key]) return;
  event.preventDefault();
  const move = slides && ui.game.legal.find(({ name }) => event.key === `Arrow${name}`);
  if (move) play(move);
  else if (!slides) $(KEYS[event.key]).click();
};

document.body.className = PAGE.games ? "replay" : "live";
$("note").textContent = PAGE.notes?.join("\n") ?? "";
for (const game of PAGE.games ?? []) {
  const players = game.players.map((name, seat) => name || seatNames(game)[seat]).join(" – ");
  $("games").append(new Option(`${game.number}. ${outcome(game)} · ${players}`));
}
if (PAGE.games) openGame(($("games").selectedIndex = 0));
else ask("look");
