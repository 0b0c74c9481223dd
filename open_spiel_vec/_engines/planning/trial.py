"""Plays a few envs of a game for a moment, to find what one costs in time and in memory."""

import math
import time
from collections.abc import Callable

import numpy as np

from open_spiel_vec._core.contracts import Engine
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.table import Table
from open_spiel_vec._system import bits, machine
from open_spiel_vec.errors import EnvFailure

Build = Callable[[int], Engine]
"""Makes an engine of so many envs, which nothing else uses."""

_GROUP, _WEIGHED_ENVS = 8, 64


def _play(engine: Engine, table: Table, rounds: int, most_seconds: float) -> list[float]:
    """The time of each step. They go in small groups, since one env's can take seconds."""
    ids, rng = np.arange(table.layout.num_envs, dtype=np.int32), np.random.default_rng(0)
    times: list[float] = []
    engine.fit(table.layout)
    engine.set_autoreset("same_step")
    engine.reset(table, ids, [None] * len(ids))
    for group in np.split(ids, range(_GROUP, len(ids), _GROUP)) * rounds:
        sets = table.legal_bits[group]
        actions = bits.pick(sets, rng.random(sets.shape[:-1])).clip(0)
        started = time.perf_counter()
        engine.step(table, group, actions)
        times.append(time.perf_counter() - started)
        if (most_seconds := most_seconds - times[-1]) <= 0:
            break
    return times


def seconds_per_step(build: Build, layout: Layout) -> float:
    count = min(layout.num_envs, _GROUP)
    try:
        times = _play(build(count), Table(layout._replace(num_envs=count)), 100, 0.005)
    except EnvFailure:
        return math.inf  # The real envs will report it properly.
    return float(np.mean(times[1:] or times)) / count


def bytes_per_env(build: Build, layout: Layout) -> int:
    count = max(1, min(_WEIGHED_ENVS, 2**24 // layout.tensor_size))
    table = Table(layout._replace(num_envs=count))
    try:
        _play(build(count), table, 1, 0)  # What is allocated only once must not count.
        before = machine.memory_in_use()
        _play(engine := build(count), table, 40, 0.05)
        grown = machine.memory_in_use() - before
    except EnvFailure:
        return 0
    del engine
    return max(0, grown // count)
