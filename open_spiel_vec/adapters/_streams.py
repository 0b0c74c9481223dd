"""The random numbers behind the learner's seats and the random opponent's moves."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from open_spiel_vec import UsageError
from open_spiel_vec._system.arguments import integer, ordered

Seed: TypeAlias = int | Sequence[int | None] | np.ndarray | None


def one_seed(seed: object) -> int | None:
    return None if seed is None else integer("seed", ordered("seed", seed), 0)


def seeds_for(seed: Seed, ids: np.ndarray, num_envs: int) -> int | list[int | None] | None:
    """A seed for the pool stays as it is. Of a seed for each env, those of `ids` are kept."""
    if not isinstance(seed, Sequence | np.ndarray) or isinstance(seed, str):
        return one_seed(seed)
    if isinstance(seed, np.ndarray) and not seed.ndim:
        return one_seed(seed.item())
    if len(seed) != num_envs:
        raise UsageError(f"a list of seeds needs {num_envs}, one for each env, not {len(seed)}")
    each = list(map(one_seed, seed))
    return [each[env] for env in ids.tolist()]


class Replayed(NamedTuple):
    """A generator that hands out the numbers that it was given."""

    fractions: np.ndarray

    def random(self, size: int) -> np.ndarray:
        return self.fractions.reshape(size)


class Streams:
    """Envs that were seeded together share a generator. One that was seeded apart has its own."""

    def __init__(self, shape: tuple[int, ...], seed: int | None) -> None:
        self._shape = shape  # [num_envs], or [num_envs, P] if seats move at once.
        self._shared = np.random.default_rng(seed)
        self._own: dict[int, np.random.Generator] = {}

    def seed(self, ids: np.ndarray, seed: int | list[int | None] | None) -> None:
        if isinstance(seed, list):
            for env, each in zip(ids.tolist(), seed, strict=True):
                if each is not None:
                    self._own[env] = np.random.default_rng(each)
        elif seed is not None and len(ids) == self._shape[0]:
            self._shared, self._own = np.random.default_rng(seed), {}
        elif seed is not None:
            for env in ids.tolist():
                self._own[env] = np.random.default_rng(
                    np.random.SeedSequence(seed, spawn_key=(env,))
                )

    def _apart(self, ids: np.ndarray) -> dict[int, np.random.Generator]:
        """The generator of each row that has its own."""
        envs = ids.tolist() if self._own else []
        return {row: self._own[env] for row, env in enumerate(envs) if env in self._own}

    def seats(self, ids: np.ndarray, num_players: int) -> np.ndarray:
        apart, seats = self._apart(ids), np.full(len(ids), -1)
        for row, generator in apart.items():
            seats[row] = generator.integers(num_players)
        seats[seats < 0] = self._shared.integers(num_players, size=len(ids) - len(apart))
        return seats

    def fractions(self, ids: np.ndarray) -> Replayed:
        """Drawn by env id, so that the order of arrival changes nothing."""
        apart = self._apart(ids)
        if len(apart) < len(ids):
            fractions = self._shared.random(self._shape)[ids]
        else:
            fractions = np.empty((len(ids), *self._shape[1:]))
        for row, generator in apart.items():
            fractions[row] = generator.random(self._shape[1:] or None)
        return Replayed(fractions)
