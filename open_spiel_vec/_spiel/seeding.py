"""One random stream for each env, the same as games/base/random.h draws."""

import bisect
import itertools
from collections.abc import Callable, Iterable

import numpy as np
from open_spiel.python.rl_environment import ChanceEventSampler

from open_spiel_vec._core.protocols import State
from open_spiel_vec._spiel import private
from open_spiel_vec.snapshot import Stream

Sampler = Callable[[State], int]
_MASK = 2**64 - 1
_GAMMA = 0x9E3779B97F4A7C15


def _mix(z: int) -> int:
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _MASK
    return z ^ (z >> 31)


def fresh_seed() -> int:
    return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])


def env_keys(seed: int, env_ids: Iterable[int], generation: int = 0) -> list[int]:
    """`generation` counts a worker's restarts, so that its envs never repeat their deals."""
    sequence = np.random.SeedSequence(seed, spawn_key=(generation,))
    base = int(sequence.generate_state(1, np.uint64)[0])
    return [_mix((base + env_id) & _MASK) for env_id in env_ids]


class StreamSampler:
    """A chance sampler for `rl_environment` that draws what the compiled engines draw."""

    def __init__(self, key: int) -> None:
        self.key = key
        self.reseeded: ChanceEventSampler | None = None

    def seed(self, seed: int | None = None) -> None:
        """`Environment.seed` means what it means in OpenSpiel, so its sampler takes over."""
        self.reseeded = ChanceEventSampler(seed)

    def draw(self) -> int:
        if self.reseeded is not None:
            return int.from_bytes(private.generator(self.reseeded).bytes(8))
        self.key = (self.key + _GAMMA) & _MASK
        return _mix(self.key)

    def __call__(self, state: State) -> int:
        if self.reseeded is not None:
            return int(self.reseeded(state))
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


def is_default(sampler: object) -> bool:
    return type(sampler) in (ChanceEventSampler, StreamSampler)


def is_known(sampler: object) -> bool:
    """Whether its state can be read, and the compiled engines can draw just as it does."""
    if type(sampler) is not ChanceEventSampler:
        return type(sampler) is StreamSampler
    generator = private.generator(sampler)
    return type(generator) is np.random.RandomState and "MT19937" in str(generator)


def stream_of(sampler: Sampler) -> Stream:
    if isinstance(sampler, StreamSampler):
        return sampler.key if sampler.reseeded is None else stream_of(sampler.reseeded)
    state = private.generator(sampler).get_state(legacy=False)["state"]
    return np.append(state["key"], state["pos"]).astype("<u4").tobytes()


def sampler_at(stream: Stream, present: Sampler | None) -> Sampler:
    """A sampler that goes on from `stream`: the `present` one, if it can."""
    if isinstance(stream, int):
        return StreamSampler(stream)
    if present is None or type(present) is not ChanceEventSampler:
        ours = StreamSampler(0)
        ours.reseeded = sampler_at(stream, ChanceEventSampler(0))
        return ours
    words = np.frombuffer(stream, "<u4").astype(np.uint32)
    private.generator(present).set_state(("MT19937", words[:-1], int(words[-1]), 0, 0.0))
    return present


def draw_outcome(sampler: Sampler, state: State) -> int:
    """`sampler(state)`. For OpenSpiel's own sampler, at a tenth of the cost of NumPy's `choice`."""
    if type(sampler) is not ChanceEventSampler:
        return sampler(state)
    actions, probabilities = zip(*state.chance_outcomes(), strict=True)
    totals = list(itertools.accumulate(probabilities))
    if abs((whole := totals[-1]) - 1) > 1e-9 or min(probabilities) < 0:
        return int(sampler(state))
    drawn = private.generator(sampler).random_sample()
    return int(actions[bisect.bisect_right(totals, drawn, key=lambda total: total / whole)])
