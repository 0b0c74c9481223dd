"""One random stream for each env, the same as games/random.h draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from open_spiel.python import rl_environment

_MASK = 2**64 - 1
_GAMMA = 0x9E3779B97F4A7C15


def _mix(z: int) -> int:
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _MASK
    return z ^ (z >> 31)


def fresh_seed() -> int:
    return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])


def env_keys(seed: int, env_ids: Sequence[int], generation: int = 0) -> list[int]:
    """`generation` counts a worker's restarts, so that its envs never repeat their deals."""
    sequence = np.random.SeedSequence(seed, spawn_key=(generation,))
    base = int(sequence.generate_state(1, np.uint64)[0])
    return [_mix((base + env_id) & _MASK) for env_id in env_ids]


class StreamSampler:
    """A chance sampler for `rl_environment` that draws what the compiled engines draw."""

    def __init__(self, key: int) -> None:
        self._state = key
        self._reseeded: Any = None

    def seed(self, seed: int | None = None) -> None:
        """`Environment.seed` means what it means in OpenSpiel, so its sampler takes over."""
        self._reseeded = rl_environment.ChanceEventSampler(seed)

    def draw(self) -> int:
        if self._reseeded is not None:
            return int.from_bytes(self._reseeded._rng.bytes(8))
        self._state = (self._state + _GAMMA) & _MASK
        return _mix(self._state)

    def __call__(self, state: Any) -> int:
        if self._reseeded is not None:
            return int(self._reseeded(state))
        left = (self.draw() >> 11) * 2.0**-53
        chosen = None
        for action, probability in state.chance_outcomes():
            if probability > 0:
                chosen = action
                left -= probability
                if left < 0:
                    break
        if chosen is None:
            raise RuntimeError("a chance node has no possible outcome")
        return int(chosen)
