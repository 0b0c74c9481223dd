"""Runs in each of two ranks under torchrun, where `train` finds a process group that exists."""

import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch.distributed as dist
from helpers import ROOT
from training import (
    GENERAL_NETWORKS,
    SEARCHING,
    SMALL,
    Noisy,
    assert_same_checkpoint,
    logged_steps,
    stored,
    torch,
)

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._runs.metrics import Metrics
from open_spiel_vec.selfplay._ppo import average
from open_spiel_vec.selfplay._ranks import group
from open_spiel_vec.selfplay._run import loop

HOME, GAME = Path(sys.argv[1]), "mnk(m=2,n=3,k=2)"
Metrics.plot, average._FITTING_STEPS = lambda *_: None, 10
dist.init_process_group("gloo")
RANK, loops, begin = dist.get_rank(), [], loop.Loop.run
loop.Loop.run = lambda loop, report: loops.append(loop) or begin(loop, report)


def everyones(value):
    dist.all_gather_object(values := [None, None], value)
    return values


def train(name, game=GAME, **options):
    """Then the weights, the optimizer's state, the counters and the league's scores must agree."""
    steps = selfplay.train(game, HOME / name, **{"steps": 192, "show_progress": False, **options})
    loop, digest = loops[-1], hashlib.sha256()
    loop._learner.fitted = None  # Only the rank that saves makes the last fit.
    for tensors in loop._learner.state().values():
        for each in tensors.values():
            digest.update(each.contiguous().numpy().tobytes())
    scores = getattr(getattr(loop._actor, "_league", None), "scores", None)
    first, second = everyones((digest.hexdigest(), loop._run.counters, scores, steps))
    assert first == second, name
    return scores


for kind in [*GENERAL_NETWORKS, Noisy]:
    sizes = {} if kind is Noisy or "table" in kind else {"width": 4}
    train(f"ppo {kind}", network=kind, **sizes, **SMALL)
    train(f"alphazero {kind}", network=kind, **sizes, **SEARCHING)
train("few envs", width=4, **SEARCHING | {"num_envs": 64, "batch_steps": 64, "steps": 32})
assert len(loops[-1]._actor._env) == 16
train("memory", network="recurrent", opponent="past", width=4, **SMALL)
league = train("league", "leduc_poker", opponent="past", steps=640, width=4, **SMALL)
assert set(league.values()) - {0.5}

# The ranks' envs are the two halves of one seeded pool.
states, options = [], {"steps": 8, "width": 4, **SMALL}
train(
    "deals",
    "leduc_poker",
    on_update=lambda _: states.extend(loops[-1]._actor._env.get_states()),
    **options,
)
deals = [state.history()[:2] for state in states]
seed = int(np.random.default_rng([0, 0]).integers(2**62))
with osv.make("leduc_poker", 8, seed=seed) as whole:
    whole.reset()
    assert [*everyones(deals)[0], *everyones(deals)[1]] == [x.history() for x in whole.get_states()]

# One env on a rank, against a frozen player, often has no decision at all in an update.
uneven = {"num_envs": 3, "batch_steps": 3, "normalize_advantages": True, "width": 4}
train("uneven", "kuhn_poker", opponent="random", network="mlp", steps=90, **uneven)
with group.joined("cpu", 20) as ranks:
    rows, weight = torch.arange(5.0), torch.nn.Parameter(torch.ones(1))
    own = rows[:1] if RANK else rows[1:]
    (weight * own**2).mean().backward()
    assert ranks.average_gradients([weight], len(own), bool(RANK)) == (5, True)
    assert weight.grad.item() == pytest.approx((rows**2).mean().item())
    matrices = [torch.full((2, size), float(size)) for size in (2, 3, 4)]
    torch.testing.assert_close(ranks.share_work(torch.square, matrices), [x * x for x in matrices])
    assert ranks.gather("long" * 5000 * RANK) == ["", "long" * 5000]


class Tallying(Noisy):
    """Its buffers depend on a rank's own rows, and Muon would decay a weight that it never uses."""

    def __init__(self, spec):
        super().__init__(spec)
        self.register_buffer("counts", torch.zeros(spec.info_state_size, dtype=torch.int64))
        self.register_buffer("last", torch.zeros(spec.info_state_size, dtype=torch.bool))
        self.idle = torch.nn.Parameter(torch.ones(2, 2))

    def muon_parameters(self):
        return [self.idle]

    def forward(self, info_state, players):
        if self.training:
            self.counts += info_state.sum(dim=0).long()
            self.last.copy_(info_state[-1] != RANK)
        return super().forward(info_state, players)


train("tallying", network=Tallying, **SMALL)
assert (stored(HOME / "tallying")["network"]["idle"] == 1).all()

# They agree on the end, whether the clock or one rank's callback brings it.
train("minutes", steps=None, minutes=0.005, width=4, **SMALL)
for name, options in {
    "ppo": SMALL | {"network": Noisy},
    "alphazero": SEARCHING | {"network": Noisy},
    "recurrent": SMALL | {"network": "recurrent", "width": 4},
}.items():
    train(f"whole {name}", **options)
    train(name, on_update=lambda x: x.rank == 1 and x.steps == 128, **options)
    assert logged_steps(HOME / name)[-1] == 128
    train(name, resume=True)
    assert_same_checkpoint(HOME / f"whole {name}", HOME / name)
assert len(stored(HOME / "alphazero")["replay.1"]["seats"]) == 40

for name in ("run-v1", "run-v2", "run-v2-alphazero"):
    if RANK == 0:
        shutil.copytree(ROOT / "tests/data" / name, HOME / name)
    steps = selfplay.load_policy(ROOT / "tests/data" / name).steps + 64
    train(name, None, resume=True, steps=steps)
    assert logged_steps(HOME / name)[-1] == steps

with pytest.raises(osv.UsageError, match=r"clip is 0\.1 on rank 0 and 0\.2 on rank 1"):
    selfplay.train(GAME, HOME / "unlike", clip=0.1 * (1 + RANK))
with pytest.raises(osv.UsageError, match=r"out is .*unlike0' on rank 0 and .*unlike1' on rank 1"):
    selfplay.train(GAME, HOME / f"unlike{RANK}")
assert not (HOME / "unlike").exists()
dist.destroy_process_group()
print(f"rank {RANK} passed")
