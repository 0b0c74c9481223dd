"""The engine's side of UCI. It imports python-chess, which is under the GPL."""

import math
import sys
import threading
import time
from collections.abc import Iterable

import chess
import pyspiel

from open_spiel_vec._outside import pgn, uci
from open_spiel_vec._outside.serving import thinking
from open_spiel_vec._outside.serving.thinking import Thinker, Thought

_NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", "nodes", "depth", "mate")
_SIMULATIONS_PER_DEPTH = 100
# The default, the least and the most.
_SPINS = {
    "Threads": (1, 1, 1024),
    "Hash": (128, 1, 2**25),
    "Move Overhead": (round(1000 * thinking.LAG_SECONDS), 0, 60_000),
}
# Clients such as lichess-bot set these unasked, and fail if an engine does not declare them.
_IGNORED = {"SyzygyPath": "string default <empty>", "UCI_ShowWDL": "check default false"}


def _say(*lines: str) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))  # One write, as two threads speak.
    sys.stdout.flush()


def _info(state: pyspiel.State, thought: Thought, seconds: float) -> str:
    state, names = state.clone(), []
    for action in thought.line:
        names.append(uci.name_of(state, action))
        state.apply_action(action)
    value = max(-0.999, min(thought.value, 0.999))
    score = f"cp {round(400 * math.log10((1 + value) / (1 - value)))}"
    if thought.is_proven and value:
        score = f"mate {int(math.copysign((len(names) + 1) // 2, value))}"
    effort = f"nodes {thought.simulations} time {seconds * 1000:.0f}"
    return f"info depth {len(names)} score {score} {effort} pv {' '.join(names)}"


def _limits(words: list[str]) -> dict[str, int]:
    try:
        numbers = {x: int(words[words.index(x) + 1]) for x in _NUMBERS if x in words}
    except (IndexError, ValueError):  # The controller still waits for a move.
        _say(f"info string error: a limit in `go {' '.join(words)}` lacks its whole number")
        return {}
    return {name: max(0, min(number, 10**12)) for name, number in numbers.items()}


def _seconds(limits: dict[str, int], side: str, lag: float) -> float | None:
    seconds = [limits["movetime"] / 1000] if "movetime" in limits else []
    if f"{side}time" in limits:
        left, increment = (limits.get(side + name, 0) / 1000 for name in ("time", "inc"))
        seconds.append(thinking.allowance(left, limits.get("movestogo", 0), increment, lag))
    return min(seconds, default=None)


class UciServer:
    def __init__(self, thinker: Thinker, game: pyspiel.Game) -> None:
        self._thinker, self._stop = thinker, threading.Event()
        self._search: threading.Thread | None = None
        self._is_endless, self._lag = False, thinking.LAG_SECONDS
        self._thinker.limit_threads(_SPINS["Threads"][0])
        self._load(game)

    def _load(self, game: pyspiel.Game) -> None:
        self._thinker.prepare(game)
        self._game = game
        self._position(["startpos"])

    def run(self, lines: Iterable[str]) -> None:
        try:
            for command, *words in filter(None, map(str.split, lines)):
                if command == "quit":
                    return
                try:
                    self._obey(command, words)
                except ValueError as error:
                    _say(f"info string error: {error}")
            self._finish()
        finally:
            self._stop.set()
            self._finish()

    def _finish(self) -> None:
        if self._is_endless:
            self._stop.set()
        if self._search:
            self._search.join()

    def _obey(self, command: str, words: list[str]) -> None:
        match command, [word.lower() for word in words]:
            case "uci", _:
                is_960 = str(uci.is_960(self._game)).lower()
                _say(
                    f"id name {thinking.NAME} {thinking.version()}",
                    f"id author the authors of {thinking.NAME}",
                    f"option name UCI_Chess960 type check default {is_960}",
                    *(
                        f"option name {name} type spin default {usual} min {least} max {most}"
                        for name, (usual, least, most) in _SPINS.items()
                    ),
                    *(f"option name {name} type {kind}" for name, kind in _IGNORED.items()),
                    "uciok",
                )
            case "isready", _:
                _say("readyok")
            case "setoption", ["name", "uci_chess960", "value", "true" | "false" as value]:
                self._finish()
                self._load(thinking.altered(self._game, chess960=value))
            case "setoption", ["name", *rest]:
                self._set(*" ".join(rest).partition(" value")[::2])
            case "position", _:
                self._position(words)
            case "go", _:
                self._finish()
                self._go(words)
            case "stop" | "ponderhit", _:
                self._stop.set()
            case "ucinewgame" | "debug", _:
                pass
            case _:
                raise ValueError(f"unknown command `{' '.join([command, *words])}`")

    def _set(self, name: str, value: str) -> None:
        if name in map(str.lower, _IGNORED):
            return
        if (name := name.title()) not in _SPINS:
            raise ValueError(f"there is no option {name} that takes `{value.strip()}`")
        _, least, most = _SPINS[name]
        if not (value.strip().isdecimal() and least <= (number := int(value)) <= most):
            raise ValueError(f"{name} must be a whole number from {least} to {most}")
        if name == "Threads":
            self._thinker.limit_threads(number)
        elif name == "Hash":
            self._thinker.limit_memory(number)
        else:
            self._lag = number / 1000

    def _position(self, words: list[str]) -> None:
        self._asked: tuple[chess.Board, pyspiel.State] | None = None  # Unless this one is sound.
        at = words.index("moves") if "moves" in words else len(words)
        if words[:at] != ["startpos"] and words[:1] != ["fen"]:
            raise ValueError("a position is `startpos` or `fen FEN`, and then any `moves`")
        board = pgn.board_of(" ".join(words[1:at])) if words[0] == "fen" else chess.Board()
        board.chess960 = uci.is_960(self._game)
        state = self._alive(pgn.as_state(board, self._game), board)
        for word in words[at + 1 :]:
            if not (move := board.parse_uci(word)):
                raise ValueError("a null move cannot be played")
            if not state.is_terminal():
                state.apply_action(uci.legal_moves(state)[board.uci(move)])
            board.push(move)
            state = self._alive(state, board)
        self._asked = board, state

    def _alive(self, state: pyspiel.State, board: chess.Board) -> pyspiel.State:
        """OpenSpiel ends a game at a draw that a controller may leave unclaimed."""
        if not state.is_terminal():
            return state
        board.halfmove_clock = 0
        return pgn.as_state(board, self._game)

    def _go(self, words: list[str]) -> None:
        if not self._asked:
            return _say("info string error: the last position was refused", "bestmove (none)")
        self._is_endless = "infinite" in words or "ponder" in words
        self._stop.clear()
        self._search = threading.Thread(target=self._answer, args=(*self._asked, words))
        self._search.start()

    def _answer(self, board: chess.Board, state: pyspiel.State, words: list[str]) -> None:
        began, limits = time.monotonic(), _limits(words)
        side = "w" if board.turn else "b"
        seconds = math.inf if self._is_endless else _seconds(limits, side, self._lag)
        simulations = limits.get("nodes") or limits.get("depth", 0) * _SIMULATIONS_PER_DEPTH
        legal = uci.legal_moves(state)
        allowed = [legal[word] for word in words if word in legal]  # Those after `searchmoves`.
        # Without the material to mate, any move will do.
        best = next(map(board.uci, board.legal_moves), "(none)")
        try:
            thoughts = self._thinker.think(state, seconds, simulations, allowed, self._stop.is_set)
            for thought in thoughts if legal else ():
                best = uci.name_of(state, thought.line[0])
                _say(_info(state, thought, time.monotonic() - began))
        except Exception as error:  # A network's fault, or a lack of memory: the game goes on.
            _say(f"info string error: {' '.join(str(error).split())}")
        if self._is_endless:
            self._stop.wait()
        _say(f"bestmove {best}")
