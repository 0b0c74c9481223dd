"""Searches one position for as long as a controller allows."""

import importlib.metadata
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, UnsupportedGameError, make, search
from open_spiel_vec._players.kinds import best_within
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments, machine

if TYPE_CHECKING:
    from open_spiel_vec._runs.policy import RunPolicy

NAME = "open_spiel_vec"
USUAL_SIMULATIONS = 400
_FEWEST, _MOST, _GROWTH = 2, 2**18, 4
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
        self, policy: "RunPolicy | None", simulations: int | None, seed: int | None
    ) -> None:
        self.policy = policy
        self._most = simulations
        if simulations is not None:
            arguments.integer("simulations", simulations, _FEWEST)
        self.reseed(None if seed is None else arguments.integer("seed", seed, 0))
        self._largest = _MOST

    def reseed(self, seed: int | None) -> None:
        self._rng, self._seed = np.random.default_rng(seed), 0

    def limit_memory(self, megabytes: int) -> None:
        self._largest = min(megabytes * _SIMULATIONS_PER_MEGABYTE, _MOST)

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
        self._search(_FEWEST, None)

    def _search(self, simulations: int, is_late: Callable[[], bool] | None) -> search.SearchResult:
        return search.Searcher(
            self._env,
            self.policy.evaluator() if self.policy else None,
            simulations=simulations,
            gumbel_scale=_NOISE * bool(self.policy),  # Playouts differ anyway.
            seed=self._seed,
            leaves_per_call=min(16, max(1, simulations // 16)),
            **(self.policy.search_options() if self.policy else {}),
        ).run(details=True, is_late=is_late)

    def think(
        self,
        state: pyspiel.State,
        seconds: float | None = None,
        simulations: int | None = None,
        allowed: Sequence[int] = (),
        is_stopped: Callable[[], bool] = bool,
    ) -> Iterator[Thought]:
        """One or more, from ever larger searches: Gumbel must know its budget beforehand."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        usual = self._most or (USUAL_SIMULATIONS if seconds is None else _MOST)
        most = min(simulations or usual, self._largest)
        self._seed = int(self._rng.integers(2**63))
        self._env.reset(states=[state])

        def is_late() -> bool:
            return is_stopped() or time.monotonic() > deadline

        size, done = min(_FEWEST, most), 0
        while size > done:
            began = time.monotonic()
            try:
                result = self._search(size, is_late if done else None)
            except (TimeoutError, UnsupportedGameError):  # It is out of time, or of memory.
                if done:
                    return
                raise
            rate = size / max(time.monotonic() - began, 1e-6)
            yield (thought := _thought(result, allowed, size))
            if thought.is_proven:
                return
            affordable = 0.9 * rate * (deadline - time.monotonic())
            # A search that is nearly as large as the final one would be wasted.
            goal = most if most < 2 * _GROWTH * size else _GROWTH * size
            size, done = int(min(goal, affordable)), size
