"""The engine's side of GTP, version 2."""

import contextlib
import inspect
import math
import re
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pyspiel

from open_spiel_vec._outside.serving import dead_stones, thinking
from open_spiel_vec._outside.serving.thinking import Thinker
from open_spiel_vec._outside.stones import COLOURS, Board, Stone

_OVER = int(pyspiel.PlayerId.TERMINAL)
_LARGEST = {True: 19, False: 26}  # Of go, and of hex.
_COLOURS = {"b": 0, "black": 0, "w": 1, "white": 1}


class _Position(NamedTuple):
    moves: list[Stone]
    stones: list[Stone]
    state: pyspiel.State | None
    """None once the colours have not taken turns in hex."""


def _colour(word: str) -> int:
    if word.lower() not in _COLOURS:
        raise ValueError(f"syntax error: {word} is no colour")
    return _COLOURS[word.lower()]


def _number(word: str, limit: float = 1e9) -> float:
    with contextlib.suppress(ValueError):
        if abs(number := float(word)) < limit:
            return number
    raise ValueError(f"syntax error: {word} is no number")


def _star_points(size: int, count: float) -> list[int]:
    """As the protocol places them."""
    most = 0 if size < 7 else 9 if size % 2 and size > 7 else 4
    if count not in range(2, most + 1):
        raise ValueError("invalid number of stones")
    low, middle = 2 + (size > 11), size // 2
    high, count = size - 1 - low, int(count)
    points = [(low, low), (high, high), (high, low), (low, high)]
    points += [(middle, low), (middle, high), (low, middle), (high, middle)]
    points = [*points[: count - 1], (middle, middle)] if count in (5, 7, 9) else points[:count]
    return [row * size + column for row, column in points]


class GtpServer:
    def __init__(self, thinker: Thinker, game: pyspiel.Game) -> None:
        self._thinker, self._board, self._handicap = thinker, Board(game), 0
        self._clocks: list[tuple[float, int]]  # Seconds, and the moves that they have to last for.
        self._time_settings("0", "1", "0")
        self._resize(self._board.columns, self._board.rows)
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: thinking.NAME,
            "version": thinking.version,
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": lambda: None,
            "boardsize": self._boardsize,
            "clear_board": self._clear_board,
            "play": self._play,
            "genmove": self._genmove,
            "reg_genmove": self._reg_genmove,
            "undo": self._undo,
            "time_settings": self._time_settings,
            "time_left": self._time_left,
            "set_random_seed": lambda seed: thinker.reseed(abs(int(_number(seed, 2**63)))),
            "showboard": self._showboard,
            "final_score": self._final_score,
        }
        if self._board.is_go:
            self._commands |= {
                "komi": self._komi,
                "fixed_handicap": self._fixed_handicap,
                "place_free_handicap": self._fixed_handicap,
                "set_free_handicap": self._set_free_handicap,
                "final_status_list": self._final_status_list,
            }

    def run(self, lines: Iterable[str]) -> None:
        for line in lines:
            if not (words := re.sub(r"#.*|[\x00-\x08\x0a-\x1f\x7f]", "", line).split()):
                continue
            number = words.pop(0) if words[0].isdigit() else ""
            try:
                answer = f"={number} {self._obey(*words) or ''}"
            except ValueError as error:
                answer = f"?{number} {' '.join(str(error).split())}"
            print(answer, end="\n\n", flush=True)
            if words == ["quit"]:
                return

    def _obey(self, name: str = "", *words: str) -> str | None:
        if name not in self._commands:
            raise ValueError("unknown command")
        try:
            inspect.signature(self._commands[name]).bind(*words)
        except TypeError as error:
            raise ValueError(f"syntax error: {error}") from None
        return self._commands[name](*words)

    def _load(self, **changes: object) -> None:
        game = thinking.altered(self._board.game, **changes)
        self._thinker.prepare(game)
        self._board = Board(game)

    def _resize(self, columns: int, rows: int) -> None:
        if self._board.is_go:  # Handicap stones come as moves, and a controller has no move limit.
            self._load(board_size=rows, handicap=0, max_game_length=3 * rows**2)
        else:
            self._load(num_cols=columns, num_rows=rows)
        self._clear_board()

    def _boardsize(self, columns: str, rows: str = "") -> None:
        board, sides = self._board, (_number(columns), _number(rows or columns))
        if sides == (board.columns, board.rows):
            return self._clear_board()
        is_possible = sides[0] == sides[1] and sides[0] in range(2, _LARGEST[board.is_go] + 1)
        if self._thinker.policy or not is_possible:  # A network has one size.
            raise ValueError("unacceptable size")
        self._resize(int(sides[0]), int(sides[1]))

    def _clear_board(self) -> None:
        self._count(self._board.komi - self._handicap, 0, [])
        self._clocks = [self._main_time] * 2

    def _komi(self, points: str) -> None:
        self._count(_number(points), self._handicap, self._positions[-1].moves)

    def _count(self, komi: float, handicap: int, moves: list[Stone]) -> None:
        """White gets a point for each handicap stone, which the search has to know."""
        if abs(komi + handicap - self._board.komi) > 1e-4:
            self._load(komi=f"{komi + handicap:f}")
        self._handicap = handicap
        self._positions = [_Position([], [], self._board.game.new_initial_state())]
        for move in moves:
            self._move(*move)

    def _state(self, mover: int | None = None) -> tuple[pyspiel.State, bool]:
        """A copy, and whether it is mirrored: that makes hex in which White began a legal game.

        With `mover` it is that colour's turn, though OpenSpiel's game of go be over.
        """
        board, (_, stones, state) = self._board, self._positions[-1]
        if state and (mover in (None, state.current_player())):
            return state.clone(), False
        if board.is_go:
            return board.set_up(stones, mover or 0), False
        if state and state.is_terminal():
            return state.clone(), False
        for is_mirrored in (False, True):
            with contextlib.suppress(ValueError):
                seen = board.mirrored(stones) if is_mirrored else stones
                state = board.set_up(seen, next_one := len(stones) % 2)
                if state.is_terminal() or mover in (None, next_one ^ is_mirrored):
                    return state, is_mirrored
        raise ValueError("no game of hex in which the colours take turns has this position")

    def _move(self, colour: int, action: int) -> None:
        board, (moves, stones, state) = self._board, self._positions[-1]
        is_in_turn = state and state.current_player() == colour
        if board.is_go and action == board.last and not is_in_turn:
            pass  # Whoever moves next is given the turn anyway.
        elif board.is_go:
            board.play(state := self._state(colour)[0], colour, action)
            stones = board.stones(state)
        elif action == board.last and [x for x, _ in moves] == [1 - colour]:  # Also with no swap.
            stones = board.mirrored(stones)
            state = state.child(action) if state and action in state.legal_actions() else None
        elif action in (board.last, *(x for _, x in stones)) or (state and state.is_terminal()):
            raise ValueError("it is illegal")
        else:
            stones = [*stones, (colour, action)]
            state = state.child(action) if state and is_in_turn else None
        self._positions.append(_Position([*moves, (colour, action)], stones, state))

    def _action(self, vertex: str) -> int:
        if vertex.lower() not in self._board.actions:
            raise ValueError(f"illegal move: the board has no {vertex}")
        return self._board.actions[vertex.lower()]

    def _play(self, colour: str, vertex: str) -> None:
        if not self._board.is_go and vertex.lower() in ("swap-sides", "resign"):
            return self._positions.append(self._positions[-1])  # It can be undone, as any move.
        move = _colour(colour), self._action(vertex)
        try:
            self._move(*move)
        except ValueError:
            raise ValueError("illegal move") from None

    def _undo(self) -> None:
        if len(self._positions) <= 1 + self._handicap:
            raise ValueError("cannot undo")
        self._positions.pop()

    def _reg_genmove(self, colour: str) -> str:
        board, (state, is_mirrored) = self._board, self._state(mover := _colour(colour))
        if state.is_terminal():
            return "pass" if state.returns()[mover ^ is_mirrored] > 0 else "resign"
        now = self._positions[-1].state
        # Out of turn the other colour has not really passed, so no pass would win. Nor is it time
        # to swap.
        barred = set() if now and now.current_player() in (mover, _OVER) else {board.last}
        if board.is_go:
            barred |= board.repeating(state, {frozenset(x.stones) for x in self._positions})
        if not (allowed := [x for x in state.legal_actions() if x not in barred]):
            return "pass"
        left, stones = self._clocks[mover]
        seconds = None if left == math.inf else thinking.allowance(left, stones)
        if self._period[1] and not stones:  # Main time is followed by overtime.
            seconds = max(seconds or 0, thinking.allowance(*self._period))
        *_, thought = self._thinker.think(state, seconds, allowed=allowed)
        moves = [(mover, action) for action in thought.line]
        names = [board.names[x] for _, x in (board.mirrored(moves) if is_mirrored else moves)]
        line = " ".join(names)
        print(f"value {thought.value:+.2f} after {thought.simulations}: {line}", file=sys.stderr)
        return str(names[0])

    def _genmove(self, colour: str) -> str:
        began, name, mover = time.monotonic(), self._reg_genmove(colour), _colour(colour)
        if name.lower() in self._board.actions:
            self._move(mover, self._action(name))
        left, stones = self._clocks[mover]  # A controller need not send `time_left`.
        left -= time.monotonic() - began
        is_new_period = self._period[1] and (stones == 1 or left <= 0)
        self._clocks[mover] = self._period if is_new_period else (left, max(0, stones - 1))
        return name

    def _time_settings(self, main: str, period: str, stones: str) -> None:
        seconds, overtime, count = _number(main), _number(period), int(_number(stones))
        self._period = (overtime, count) if overtime > 0 and count > 0 else (0, 0)
        is_free = not self._period[1] and (overtime > 0 or seconds <= 0)
        self._main_time = (math.inf, 0) if is_free else (seconds, 0) if seconds else self._period
        self._clocks = [self._main_time] * 2

    def _time_left(self, colour: str, seconds: str, stones: str) -> None:
        self._clocks[_colour(colour)] = _number(seconds), max(0, int(_number(stones)))

    def _fixed_handicap(self, count: str) -> str:
        names = [self._board.names[x] for x in _star_points(self._board.rows, _number(count))]
        self._set_free_handicap(*names)
        return " ".join(names)

    def _set_free_handicap(self, *vertices: str) -> None:
        board, points = self._board, {self._board.actions.get(x.lower()) for x in vertices}
        if len(self._positions) > 1:
            raise ValueError("board not empty")
        if points & {None, board.last} or not 2 <= len(points) == len(vertices) < board.last:
            raise ValueError("bad vertex list")
        self._count(board.komi, len(vertices), [(0, self._action(x)) for x in vertices])

    def _showboard(self) -> str:
        board, (_, stones, state) = self._board, self._positions[-1]
        if board.is_go:
            return "\n" + re.sub("\n+", "\n", str(state).rstrip())
        marks = {action: "xo"[colour] for colour, action in stones}
        rows = (range(y * board.columns, (y + 1) * board.columns) for y in range(board.rows))
        lines = (" " * y + " ".join(marks.get(x, ".") for x in row) for y, row in enumerate(rows))
        return "\n" + "\n".join(lines)

    def _with_status(self, status: str) -> list[Stone]:
        if status not in ("alive", "dead", "seki"):
            raise ValueError(f"syntax error: {status} is no status")
        dead = dead_stones.among(stones := self._positions[-1].stones, self._board.rows)
        return {"dead": dead, "alive": [x for x in stones if x not in dead]}.get(status, [])

    def _final_score(self) -> str:
        if self._board.is_go:
            margin = self._board.margin(self._with_status("alive"))
            return f"{COLOURS[margin < 0]}+{abs(margin):g}" if margin else "0"
        state, is_mirrored = self._state()
        if not state.is_terminal():
            raise ValueError("cannot score")
        return f"{COLOURS[(state.returns()[1] > 0) ^ is_mirrored]}+"

    def _final_status_list(self, status: str) -> str:
        return " ".join(self._board.names[action] for _, action in self._with_status(status))
