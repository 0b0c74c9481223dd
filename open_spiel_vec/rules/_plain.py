"""Runs the rules as plain Python, and says what is wrong with them.

games/own/called_rules.h makes the same checks of the compiled form, and leaves the words to this.
"""

import dataclasses
import math
import traceback
from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np

from open_spiel_vec._core.protocols import CHANCE, SIMULTANEOUS, TERMINAL
from open_spiel_vec.errors import RulesError
from open_spiel_vec.rules import _code, _position
from open_spiel_vec.rules._definition import TOLERANCE, Definition

_MOST_MOVES_SHOWN = 1000


@dataclasses.dataclass(frozen=True)
class Node:
    """A position, with all that the rules have said about it."""

    position: bytes
    history: tuple[int, ...]
    mover: int
    legal: list[list[int]]
    """For each player."""
    chances: list[tuple[int, float]]
    returns: list[float]
    paid: list[float]
    """The returns before the last move of a player."""
    moves: int
    chance_events: int

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _Visit:
    """Calls the author's methods on a copy of one position."""

    def __init__(self, game: Definition, position: bytes, history: tuple[int, ...]) -> None:
        self.game, self.history = game, history
        self.values = np.frombuffer(bytearray(position), _position.plain_type(game.position))

    def _message(self, problem: str, places: str) -> str:
        shown = list(self.history[:_MOST_MOVES_SHOWN])
        rest = f" and {more:,} more" if (more := len(self.history) - len(shown)) else ""
        return f"in {self.game.name}, after the moves {shown}{rest}: {problem}\n{places}"

    def fail(self, method: str, problem: str) -> NoReturn:
        raise RulesError(self._message(problem, _code.place(self.game.methods[method].__code__)))

    def call(self, method: str, *arguments: object) -> object:
        try:
            with np.errstate(divide="raise", invalid="raise"):  # As _guards.py has it.
                return self.game.plain[method](self.values[0], *arguments)
        except Exception as error:
            frames = list(traceback.walk_tb(error.__traceback__))[1:]
            places = [
                _code.place(frame.f_code, line)
                for frame, line in frames
                if not _code.is_library(frame.f_globals.get("__name__"))
            ]
            problem = f"{type(error).__name__}: {error}".removesuffix(": ")
            raise RulesError(self._message(problem, "\n".join(places))) from None

    def run(self, method: str, *arguments: object) -> None:
        if self.call(method, *arguments) is not None:
            self.fail(method, f"{method} returned a value, but must write in place and return none")

    def check_fields(self, method: str) -> None:
        if problem := _position.overflow(self.values, self.game.position):
            self.fail(method, problem)

    def turn(self) -> tuple[int, list[list[int]]]:
        game = self.game
        mask = np.zeros(game.legal_shape, bool)
        given = self.call("turn", mask)
        if not isinstance(given, int | float | np.number | np.bool_):
            self.fail("turn", f"turn returned {given!r}, not a player or rules.TERMINAL")
        if given == CHANCE and not game.chance_outcomes:
            self.fail("turn", "turn returned rules.CHANCE, but the game has no chance_outcomes")
        if given == SIMULTANEOUS and not game.simultaneous:
            self.fail("turn", "turn returned rules.SIMULTANEOUS, but simultaneous is False")
        if given not in (TERMINAL, CHANCE, SIMULTANEOUS, *range(game.players)):
            self.fail("turn", f"turn returned {given}, but the players are 0 to {game.players - 1}")
        mover = int(given)  # type: ignore[arg-type]
        if mover >= 0 and "apply" not in game.methods:
            self.fail("turn", f"turn returned player {mover}, but there is no method `apply`")
        rows = list(mask) if game.simultaneous else [mask] * game.players
        legal: list[list[int]] = [
            row.nonzero()[0].tolist() if mover in (player, SIMULTANEOUS) else []
            for player, row in enumerate(rows)
        ]
        if mover not in (TERMINAL, CHANCE) and not any(legal):
            self.fail("turn", "the game is not over, but there is no legal action")
        return mover, legal

    def chances(self) -> list[tuple[int, float]]:
        self.run("chance", out := np.zeros(self.game.chance_outcomes))
        if (out < 0).any():
            self.fail("chance", f"outcome {out.argmin()} has the probability {out.min()}")
        if not abs((total := sum(out.tolist())) - 1) <= TOLERANCE:
            self.fail("chance", f"the chances sum to {total}, not to 1")
        return [(outcome, chance) for outcome, chance in enumerate(out.tolist()) if chance]

    def returns(self, is_over: bool) -> list[float]:
        self.run("returns", out := np.zeros(self.game.players))
        totals, (low, high) = out.tolist(), self.game.utility
        slack = TOLERANCE * max(1, -low, high)
        if not all(map(math.isfinite, totals)):
            self.fail("returns", f"the returns {totals} are not all finite")
        if is_over and not low - slack <= min(totals) <= max(totals) <= high + slack:
            self.fail("returns", f"the returns {totals} are outside utility=({low:g}, {high:g})")
        if is_over and self.game.zero_sum and abs(sum(totals)) > slack:
            self.fail("returns", f"the returns {totals} do not sum to 0, but zero_sum is True")
        return totals

    def arrive(self, method: str, paid: list[float], moves: int, chance_events: int) -> Node:
        """Asks about the position that `method` has just made."""
        game = self.game
        mover, legal = self.turn()
        if mover == CHANCE and chance_events >= game.max_chance_events:
            self.fail("turn", f"the game is not over after {chance_events:,} chance events")
        if mover not in (TERMINAL, CHANCE) and moves >= game.max_moves:
            self.fail("turn", f"the game is not over after max_moves={game.max_moves} moves")
        chances = self.chances() if mover == CHANCE else []
        totals = self.returns(mover == TERMINAL)
        self.check_fields(method)
        if not moves and mover != TERMINAL:  # A pool reports no reward before the first move.
            totals = paid
        position = self.values.tobytes()
        return Node(
            position, self.history, mover, legal, chances, totals, paid, moves, chance_events
        )


def first_node(game: Definition) -> Node:
    visit = _Visit(game, bytes(_position.plain_type(game.position).itemsize), ())
    visit.run("reset")
    return visit.arrive("reset", [0.0] * game.players, 0, 0)


def next_node(game: Definition, node: Node, actions: Sequence[int]) -> Node:
    """`actions` holds one for each player if they move at once, and otherwise just one."""
    if node.mover == SIMULTANEOUS:
        options = node.legal
    else:
        options = [node.legal[node.mover] if node.mover >= 0 else [a for a, _ in node.chances]]
    pairs = list(zip(actions, options, strict=False))
    is_legal = all(action in legal for action, legal in pairs if legal)
    if node.mover == TERMINAL or len(actions) != len(options) or not is_legal:
        raise ValueError(
            f"{list(actions)} is illegal in {game.name} after the moves {list(node.history)}"
        )
    visit = _Visit(game, node.position, (*node.history, *actions))
    if node.mover == SIMULTANEOUS:
        method, move = "apply_joint", np.array([a if legal else 0 for a, legal in pairs], np.int64)
    else:
        method, move = "apply", actions[0]  # type: ignore[assignment]
    visit.run(method, move)
    if node.mover == CHANCE:
        return visit.arrive(method, node.paid, node.moves, node.chance_events + 1)
    return visit.arrive(method, node.returns, node.moves + 1, node.chance_events)


def redealt(game: Definition, node: Node, player: int, draws: Sequence[float]) -> Node:
    """Another world for the mover. It keeps the history, which no longer leads to it."""
    visit = _Visit(game, node.position, node.history)
    visit.run("redeal", player, np.array(draws, np.float64))
    world = visit.arrive("redeal", node.paid, node.moves, node.chance_events)
    if world.mover != node.mover:
        visit.fail("redeal", f"redeal gave the turn to {world.mover}, and not to {node.mover}")
    if (now := world.legal[player]) != (before := node.legal[player]):
        visit.fail("redeal", f"redeal changed player {player}'s legal actions, {before}, to {now}")
    views = np.zeros((2, *game.tensor_shape), np.float32)
    observe(game, node, player, views[0])
    observe(game, world, player, views[1])
    for at in np.argwhere(views[0] != views[1]).tolist():
        change = f"out{at} was {views[0, *at]:g}, and is {views[1, *at]:g}"
        visit.fail("redeal", f"redeal changed what player {player} sees: {change}")
    return world


def observe(game: Definition, node: Node, player: int, out: np.ndarray) -> None:
    out.fill(0)
    visit = _Visit(game, node.position, node.history)
    visit.run("observe", player, out)
    if game.binary:
        out += 0  # That turns -0.0, which a bit cannot hold, into 0.
        if (wrong := (out != 0) & (out != 1)).any():
            at = np.argwhere(wrong)[0].tolist()
            problem = f"out{at} is {out[wrong][0]:g} for player {player}, but binary is True"
            visit.fail("observe", problem)


def text(game: Definition, node: Node, method: str, *arguments: object) -> str:
    return str(_Visit(game, node.position, node.history).call(method, *arguments))


def explain(game: Definition, moves: Sequence[int], redealt_at: int, draws: Sequence[float]) -> str:
    """Replays moves after which the compiled form failed, to find out why.

    With `draws`, the game was redealt after `redealt_at` of them.
    """

    def play_on(node: Node, end: int) -> Node:
        while (at := len(node.history)) < end:
            count = game.players if node.mover == SIMULTANEOUS else 1
            node = next_node(game, node, moves[at : at + count])
        return node

    try:
        node = play_on(first_node(game), redealt_at)
        node = play_on(redealt(game, node, node.mover, draws) if draws else node, len(moves))
        for player in range(game.players):
            observe(game, node, player, np.zeros(game.tensor_shape, np.float32))
    except RulesError as error:
        remark = f"\nA search had called `redeal` after {redealt_at} of those moves." * bool(draws)
        return f"an error {error}{remark}"
    except ValueError:  # The two forms parted before the end.
        pass
    return (
        f"an error in {game.name}, after the moves {list(moves)}: the compiled rules failed, but "
        f"plain Python does not. `open-spiel-vec check {game.name}` finds where the two differ."
    )
