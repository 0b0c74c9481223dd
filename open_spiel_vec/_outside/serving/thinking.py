"""Searches one position for as long as a controller allows."""

import importlib.metadata
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, make, search
from open_spiel_vec._players.kinds import best_within
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments, machine
from open_spiel_vec.search._effort import FEWEST, MOST_IN_A_TREE, USUAL_SIMULATIONS, Effort
from open_spiel_vec.search._lookahead import Orders

if TYPE_CHECKING:
    from open_spiel_vec._runs.policy import RunPolicy

NAME = "open_spiel_vec"
_MOVES_AHEAD = 30
LAG_SECONDS = 0.03  # For the answer to reach the controller.
_SIMULATIONS_PER_MEGABYTE = 2048  # In chess.
_NOISE = 0.25  # It decides only between moves that are nearly as good, so that games differ.


def version() -> str:
    return importlib.metadata.version(NAME)


def altered(game: pyspiel.Game, **changes: object) -> pyspiel.Game:
    values = (f"{k}={str(x).lower()}" for k, x in (game.get_parameters() | changes).items())
    return games.load(f"{game.get_type().short_name}({','.join(values)})")


def allowance(left: float, moves: int = 0, increment: float = 0, lag: float = LAG_SECONDS) -> float:
    """The seconds for this move, if `left` has to last for so many, or else for the game."""
    return min(left / (moves or _MOVES_AHEAD) + increment, 0.8 * left) - lag


class Thought(NamedTuple):
    line: list[int]
    """The chosen move, and the best play after it."""
    value: float
    """To the mover, from -1 to 1."""
    is_proven: bool
    simulations: int


def _thought(result: search.SearchResult, allowed: Sequence[int], simulations: int) -> Thought:
    assert result.lines and result.action_values is not None and result.is_proven is not None
    line, values, is_proven = result.lines[0], result.action_values[0], bool(result.is_proven[0])
    if allowed and line[0] not in allowed:
        mask = np.isin(np.arange(len(values)), allowed)
        line, is_proven = best_within(result, mask[None]).tolist(), False
    value = float(values[line[0]])
    return Thought(line, 0 if math.isnan(value) else value, is_proven, simulations)


class Thinker:
    """A run's search, or without one that of "mcts"."""

    def __init__(
        self,
        policy: "RunPolicy | None",
        simulations: int | None,
        seconds: float | None,
        seed: int | None,
    ) -> None:
        self.policy, self._largest = policy, MOST_IN_A_TREE
        self._most, self._seconds = simulations, Effort.checked(simulations, seconds).seconds
        self.reseed(None if seed is None else arguments.integer("seed", seed, 0))

    def reseed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def limit_memory(self, megabytes: int) -> None:
        self._largest = min(megabytes * _SIMULATIONS_PER_MEGABYTE, MOST_IN_A_TREE)

    def limit_threads(self, count: int) -> None:
        """The tree takes one, and only a network uses more."""
        if self.policy:
            import torch

            torch.set_num_threads(min(count, machine.usable_cores()))

    def prepare(self, game: pyspiel.Game) -> None:
        """A first search is slow, and must not be charged to a clock."""
        kind = self.policy.observation_type if self.policy else None
        self._env: BatchEnv = make(game, backend="inline", observation_type=kind)
        self._env.reset()
        list(self._thoughts(Effort(FEWEST), 0, (), bool))

    def _thoughts(
        self, effort: Effort, seed: int, allowed: Sequence[int], is_stopped: Callable[[], bool]
    ) -> Iterator[Thought]:
        if (policy := self.policy) and policy.run.looks_ahead:
            orders = Orders(effort, _NOISE, [seed], [allowed], is_stopped)
            (choice,) = policy.planner().in_pool(self._env, np.zeros(1, np.int32), orders)
            yield Thought([choice.action], choice.value, False, choice.simulations)
            return
        effort = effort._replace(
            simulations=min(effort.simulations or self._largest, self._largest)
        )
        manner = {"gumbel_scale": _NOISE * bool(policy), "seed": seed}  # Playouts differ anyway.
        options = {**manner, **(policy.search_options() if policy else {})}
        evaluate = policy.evaluator() if policy else None
        for result, size in effort.growing(self._env, evaluate, None, options, is_stopped, True):
            yield (thought := _thought(result, allowed, size))
            if thought.is_proven:
                return

    def think(
        self,
        state: pyspiel.State,
        seconds: float | None = None,
        simulations: int | None = None,
        allowed: Sequence[int] = (),
        is_stopped: Callable[[], bool] = bool,
    ) -> Iterator[Thought]:
        """One or more, of which the last is the best."""
        limit = min((x for x in (seconds, self._seconds) if x is not None), default=None)
        most = simulations or self._most or (USUAL_SIMULATIONS if limit is None else None)
        self._env.reset(states=[state])
        seed = int(self._rng.integers(2**63))
        yield from self._thoughts(Effort(most, limit), seed, allowed, is_stopped)
