"""The search whose network runs in C++. docs/lookahead.md is the manual."""

import concurrent.futures
import enum
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyspiel

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._system import machine, native
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.search._effort import Effort
from open_spiel_vec.search._roots import Roots, _why_unsearchable

_POLL_SECONDS = 0.01
_UNLIMITED = 2**62


def why_unsuited(game: Game) -> str:
    """Empty for a turn-based game of perfect information."""
    if games.has_secrets(game):
        return "it has imperfect information, and looking ahead would show what is hidden"
    return _why_unsearchable(game)


def compiled() -> Any:
    """The network and its search in C++, for which there is no stand-in."""
    if (module := native.module()) is None:
        raise UnsupportedGameError(f"lookahead runs in C++, and {native.why_no_bridge()}")
    return module.nets


class Rivalry(enum.IntEnum):
    DUEL = 0
    TEAM = 1
    EACH_ALONE = 2


class Stakes(NamedTuple):
    """As in games/nets/judge.h."""

    kind: Rivalry
    players: int
    is_squashed: bool
    offset: float
    scale: float
    discount: float = 1.0
    goal: float = math.inf

    @staticmethod
    def of(game: pyspiel.Game) -> "Stakes":
        low, high, total = game.min_utility(), game.max_utility(), game.utility_sum()
        is_shared = game.get_type().utility == pyspiel.GameType.Utility.IDENTICAL
        if game.num_players() == 1 or is_shared:
            kind = Rivalry.TEAM
        else:
            is_duel = game.num_players() == 2 and total is not None
            kind = Rivalry.DUEL if is_duel else Rivalry.EACH_ALONE
        is_bounded = 0 < high - low < math.inf
        is_squashed = is_bounded and traits.pays_at_end(game)
        offset = is_squashed and (total / 2 if kind == Rivalry.DUEL else (low + high) / 2)
        scale = max(high - offset, offset - low) if is_bounded else 1.0
        return Stakes(kind, game.num_players(), is_squashed, float(offset), scale)

    @property
    def outputs(self) -> int:
        """How many values a network must learn."""
        return self.players if self.kind == Rivalry.EACH_ALONE else 1


class Choice(NamedTuple):
    action: int
    value: float
    """The return that the mover expects from here on."""
    depth: int
    simulations: int
    judged: int
    """How many positions the network scored."""


class Orders(NamedTuple):
    """For some positions. With no effort, the search looks one move ahead."""

    effort: Effort | None = None
    noise: float = 0.0
    seeds: Sequence[int] = ()
    allowed: Sequence[Sequence[int]] = ()
    """For each position, the legal actions to choose among. By default, all."""
    is_stopped: Callable[[], bool] = bool


def wait(
    work: Sequence[concurrent.futures.Future[Any]], stop: Any, is_late: Callable[[], bool]
) -> None:
    """Whatever ends the wait, Ctrl-C included, ends the work too."""
    try:
        when = concurrent.futures.FIRST_EXCEPTION
        while not is_late():
            done, left = concurrent.futures.wait(work, _POLL_SECONDS, when)
            if not left or any(each.exception() for each in done):
                break
    finally:
        stop.set()
    for each in work:
        each.result()


def choose(model: Any, stakes: Stakes, roots: Roots, orders: Orders) -> list[Choice]:
    """Each position has one thread, and the cores take them in turn."""
    stop, rows, effort = compiled().Stop(), range(len(roots.origins)), orders.effort
    limits = (effort.simulations or _UNLIMITED, effort.seconds) if effort else (0, None)

    def one(row: int) -> Choice:
        allowed = orders.allowed[row] if orders.allowed else []
        seed = orders.seeds[row] if orders.seeds else 0
        action, value, *counts = model.choose(
            roots, row, allowed, *limits, orders.noise, seed, stop
        )
        return Choice(action, stakes.offset + stakes.scale * value, *counts)

    if not effort:
        return list(map(one, rows))
    threads = machine.usable_cores() if roots.is_thread_safe else 1
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        work = [pool.submit(one, row) for row in rows]
        wait(work, stop, orders.is_stopped)
    return [each.result() for each in work]
