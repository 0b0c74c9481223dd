"""Positions judged a second by lookahead's network: in its search, and in torch.

python bench/lookahead.py [GAME...]

Both have all the cores, and both pay for the moves that lead to the positions. Needs `train`.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import cast

import numpy as np
import report
import torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._runs.policy import RunPolicy
from open_spiel_vec.cli._timing import Stepper
from open_spiel_vec.search._effort import Effort
from open_spiel_vec.search._lookahead import Orders

GAMES = ["chess", "backgammon", "othello"]
TRAINING_STEPS, ROOTS, MOVES_IN, SIMULATIONS, ENVS = 100_000, 8, 20, 2000, 1024


@contextlib.contextmanager
def in_search(policy: RunPolicy) -> Iterator[Stepper]:
    with osv.make(policy.game, ROOTS, seed=0, observation_type=policy.observation_type) as env:
        batch, rng = env.reset(), np.random.default_rng(0)
        for _ in range(MOVES_IN):
            batch = env.step(batch.sample_actions(rng))
        ids, orders = np.flatnonzero(batch.current_player >= 0), Orders(Effort(SIMULATIONS))
        planner = policy.planner()

        def step() -> None:
            planner.in_pool(env, ids, orders)

        yield Stepper(step, sum(each.judged for each in planner.in_pool(env, ids, orders)))


@contextlib.contextmanager
def in_torch(policy: RunPolicy) -> Iterator[Stepper]:
    with osv.make(policy.game, ENVS, seed=0, observation_type=policy.observation_type) as env:
        batch, network = env.reset(), cast(Incremental, policy.network)

        @torch.no_grad()
        def step() -> None:
            nonlocal batch
            seats = torch.from_numpy(batch.current_player).long().clamp(min=0)
            network.values(torch.from_numpy(batch.info_state), seats)
            batch = env.step(batch.sample_actions())

        yield Stepper(step, ENVS)


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or GAMES:
        with tempfile.TemporaryDirectory() as run:
            selfplay.train(game, run, steps=TRAINING_STEPS, show_progress=False)
            policy = selfplay.load_policy(run)
        out.race({"torch": in_torch(policy), "search": in_search(policy)}, game=game)
    out.print_table("Positions judged a second")


if __name__ == "__main__":
    report.run(benchmark)
