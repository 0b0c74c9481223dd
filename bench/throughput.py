"""Random play against SyncVectorEnv, over env and worker counts.

python bench/throughput.py [GAME...]
"""

import concurrent.futures
import contextlib
import multiprocessing
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
import pyspiel
import report
from absl import flags
from open_spiel.python import observation

import open_spiel_vec as osv
from open_spiel_vec._system import machine, native
from open_spiel_vec.cli._timing import Stepper, arrays, time_steps

ENVS = flags.DEFINE_list("envs", ["16", "1024"], "Env counts to compare with SyncVectorEnv.")
SCALING = flags.DEFINE_list("scaling", ["1024", "10240"], "Env counts for workers and memory.")


@contextlib.contextmanager
def lean_loop(game: str, num_envs: int) -> Iterator[Stepper]:
    """The serial loop over states that a careful user would write, for a turn-based game."""
    loaded, rng = pyspiel.load_game(game), random.Random(0)
    recall = loaded.get_type().provides_information_state_tensor
    observer = observation.make_observation(
        loaded, observation.INFO_STATE_OBS_TYPE if recall else None
    )
    states = [loaded.new_initial_state() for _ in range(num_envs)]
    legal: list[list[int]] = [[] for _ in states]
    views = np.zeros((num_envs, observer.tensor.size), np.float32)
    masks = np.zeros((num_envs, loaded.num_distinct_actions()), bool)
    rewards = np.zeros((num_envs, loaded.num_players()), np.float32)

    def settle(state: pyspiel.State) -> None:
        while state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])

    def step() -> None:
        masks[:] = False
        for i, state in enumerate(states):
            if legal[i]:
                state.apply_action(rng.choice(legal[i]))
            settle(state)
            rewards[i] = state.rewards()
            while state.is_terminal():
                state = states[i] = loaded.new_initial_state()
                settle(state)
            observer.set_from(state, state.current_player())
            views[i] = observer.tensor
            legal[i] = state.legal_actions()
            masks[i, legal[i]] = True

    yield Stepper(step, num_envs, views[0].nbytes + masks[0].nbytes)


def peak_megabytes(game: str, num_envs: int, options: dict[str, Any]) -> float:
    """The most that the pool and its workers add to this process over 300 steps."""

    def used(pids: list[int]) -> int:
        usages = [psutil.Process(pid).memory_full_info() for pid in [None, *pids]]
        return sum(getattr(usage, "pss", usage.uss) for usage in usages)

    before = peak = used([])
    with osv.make(game, num_envs, seed=0, **options) as env:
        batch, rng = env.reset(), np.random.default_rng(0)
        for step in range(300 if env.engine == "kernel" else 30):
            batch = env.step(batch.sample_actions(rng))
            if step % 10 == 9:
                peak = max(peak, used(env.worker_pids))
    return round((peak - before) / 1e6, 1)


def benchmark(out: report.Report, games: list[str]) -> None:
    games = games or ["chess", "go"]
    for game in games:
        has_bridge = native.bridge() and osv.make(game, backend="inline").engine != "python"
        for count in map(int, ENVS.value):
            contenders = {
                "SyncVectorEnv": time_steps(game, count, sync=True),
                "lean serial loop": lean_loop(game, count),
                "AsyncVectorEnv": time_steps(game, count, sync=False),
                "make, Python engine": arrays(game, count, engine="python"),
                **({"make, bridge": arrays(game, count, engine="bridge")} if has_bridge else {}),
                "make": arrays(game, count),
            }
            out.race(contenders, game=game, envs=count)
    out.print_table("Against SyncVectorEnv, choosing random legal actions included")
    if not SCALING.value:
        return

    workers = sorted({1, 2, machine.usable_cores()})
    for game in games:
        for count in map(int, SCALING.value):
            contenders = {f"num_workers={n}": arrays(game, count, num_workers=n) for n in workers}
            out.race(contenders, game=game, envs=count)
    out.print_table("By worker count")

    fresh = multiprocessing.get_context("spawn")
    for game in games:
        for engine in ("python", "auto"):
            for count in map(int, SCALING.value):
                with concurrent.futures.ProcessPoolExecutor(1, fresh) as process:
                    peak = process.submit(peak_megabytes, game, count, {"engine": engine}).result()
                out.add(game=game, engine=engine, envs=count, peak_megabytes=peak)
    out.print_table("Peak memory, workers included")


if __name__ == "__main__":
    report.run(benchmark)
