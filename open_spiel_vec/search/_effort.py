"""How much a search may spend on a move, and how a search of fixed size keeps to a time."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from open_spiel_vec._pool import seam
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments
from open_spiel_vec.batch_env import BatchEnv
from open_spiel_vec.errors import UnsupportedGameError, UsageError
from open_spiel_vec.search._records import Evaluate, SearchResult
from open_spiel_vec.search._searcher import Searcher

FEWEST, MOST_IN_A_TREE, _GROWTH = 2, 2**18, 4
USUAL_SIMULATIONS = 400  # Where one game is played at a time.
_MOST_LEAVES, _FEWEST_CALLS = 16, 16


def leaves_per_call(env: BatchEnv, simulations: int) -> int | None:
    """A lone tree must give its network several leaves at once. With secrets it does anyway."""
    game = seam.outline(env).game
    usual = min(_MOST_LEAVES, max(1, simulations // _FEWEST_CALLS))
    return None if game and games.has_secrets(game) else usual


class Effort(NamedTuple):
    """A search ends at the nearer limit. It has at least one."""

    simulations: int | None = None
    seconds: float | None = None

    @staticmethod
    def checked(simulations: object, seconds: object, usual: int = 100) -> "Effort":
        most = (
            None if simulations is None else arguments.integer("simulations", simulations, FEWEST)
        )
        if seconds is None:
            return Effort(most or usual)
        if not 0 < (limit := arguments.seconds("seconds", seconds)) < math.inf:
            raise UsageError(f"seconds must be finite and above zero, not {seconds!r}")
        return Effort(most, limit)

    def __str__(self) -> str:
        limits = [f"{self.simulations:,} simulations"] if self.simulations else []
        return " or ".join(limits + ([f"{self.seconds:g} seconds"] if self.seconds else []))

    def growing(
        self,
        env: BatchEnv,
        evaluate: Evaluate | None,
        env_ids: np.ndarray | None,
        options: dict[str, Any],
        is_stopped: Callable[[], bool] = bool,
        details: bool = False,
    ) -> Iterator[tuple[SearchResult, int]]:
        """One or more ever larger searches, and their sizes. Gumbel must know its budget first."""
        deadline = time.monotonic() + (math.inf if self.seconds is None else self.seconds)
        most = self.simulations or MOST_IN_A_TREE

        def is_late() -> bool:
            return is_stopped() or time.monotonic() > deadline

        size, done = min(FEWEST, most), 0
        while size > done:
            began = time.monotonic()
            own: dict[str, Any] = {"leaves_per_call": leaves_per_call(env, size)} | options
            try:
                searcher = Searcher(env, evaluate, simulations=size, **own)
                result = searcher.run(env_ids, details=details, is_late=is_late if done else None)
            except (TimeoutError, UnsupportedGameError):  # It is out of time, or of memory.
                if done:
                    return
                raise
            rate = size / max(time.monotonic() - began, 1e-6)
            yield result, size
            affordable = 0.9 * rate * (deadline - time.monotonic())
            # A search that is nearly as large as the final one would be wasted.
            goal = most if most < 2 * _GROWTH * size else _GROWTH * size
            size, done = int(min(goal, affordable)), size

    def spend(
        self, env: BatchEnv, evaluate: Evaluate | None, env_ids: np.ndarray, options: dict[str, Any]
    ) -> SearchResult:
        """The positions are searched together, in the time of them all."""
        if self.seconds is None:
            sized: dict[str, Any] = {"simulations": self.simulations}
            return Searcher(env, evaluate, **sized, **options).run(env_ids)
        together = Effort(self.simulations, self.seconds * len(env_ids))
        *_, (result, _) = together.growing(env, evaluate, env_ids, options)
        return result
