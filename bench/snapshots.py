"""What saving and restoring a position costs at move 60, against pyspiel's `clone`.

python bench/snapshots.py [GAME...]
"""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import report

import open_spiel_vec as osv
from open_spiel_vec.cli._timing import Contender, Stepper, race

ENVS, MOVES = 256, 60
CASES = {"chess": ("kernel", "bridge"), "go": ("kernel", "bridge"), "checkers": ("bridge",)}


def repeating(work: Callable[[], object]) -> Contender:
    def step() -> None:
        work()

    return contextlib.nullcontext(Stepper(step, ENVS))


def measure(out: report.Report, game: str, env: osv.BatchEnv, other: osv.BatchEnv) -> None:
    batch, rng = env.reset(), np.random.default_rng(0)
    for _ in range(MOVES):
        batch = env.step(batch.sample_actions(rng))
    env.restore(env.snapshot()[np.resize(np.flatnonzero(batch.episode_lengths == MOVES), ENVS)])
    states = env.get_states()
    contenders = {
        "pyspiel's clone": repeating(lambda: [state.clone() for state in states]),
        "snapshot and restore": repeating(lambda: env.restore(env.snapshot())),
        "through pickle": repeating(
            lambda: env.restore(pickle.loads(pickle.dumps(env.snapshot())))
        ),
        "get_states": repeating(env.get_states),
        "reset(states=...)": repeating(lambda: other.reset(states=states)),
    }
    rounds = report.SECONDS.value, report.REPEATS.value
    rates = {name: result.median for name, result in race(game, contenders, *rounds).items()}
    costs = {name: f"{1e6 / rate:.1f}" for name, rate in rates.items()}
    clones = rates["pyspiel's clone"] / rates["snapshot and restore"]
    out.add(game=game, engine=env.engine, **costs, clones=f"{clones:.1f}")


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or CASES:
        for engine in CASES.get(game, ("auto",)):
            options: dict[str, Any] = {"engine": engine, "backend": "inline", "seed": 0}
            with osv.make(game, ENVS, **options) as env, osv.make(game, ENVS, **options) as other:
                measure(out, game, env, other)
    out.print_table("Microseconds an env, and a snapshot and restore in clones")


if __name__ == "__main__":
    report.run(benchmark)
