"""What the tests of training share. Importing it skips a file where torch is missing."""

import csv
import signal

import pytest

torch = pytest.importorskip("torch")
torch.set_num_threads(1)  # Tests run side by side, where torch's threads fight for cores.

from open_spiel_vec import _tuned, selfplay  # noqa: E402
from open_spiel_vec._runs import building, checkpoint  # noqa: E402

GENERAL_NETWORKS = [
    name
    for name in building.BUILT_IN
    if name != "recurrent" and not any(name in each.networks for each in _tuned.ALL)
]
SMALL = {"num_envs": 8, "batch_steps": 64, "show_progress": False}
TINY = {**SMALL, "width": 8}
SEARCHING = {"algorithm": "alphazero", **SMALL, "batch_steps": 32, "simulations": 4}
SEARCHING |= {"minibatch_size": 16, "replay_steps": 80}
TINY_SEARCHING = {**SEARCHING, "width": 8, "depth": 1}


def rows_of(folder):
    with (folder / "metrics.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["format_version"]]


def logged_steps(folder):
    return [int(row["steps"]) for row in rows_of(folder)]


def stored(folder):
    return checkpoint.load(folder)[1]


def assert_same_checkpoint(one, other):
    torch.testing.assert_close(stored(one), stored(other), rtol=0, atol=0)


def interrupt_at(*steps):
    return lambda update: update.steps in steps and signal.raise_signal(signal.SIGINT)


class Noisy(selfplay.Network):
    """With what needs training and acting kept apart, and what a checkpoint might trip over."""

    def __init__(self, spec, units=16):
        super().__init__()
        nn, self.sizes = torch.nn, [spec.num_actions, spec.num_players]
        self.body = nn.Sequential(nn.LazyLinear(units), nn.BatchNorm1d(units), nn.Dropout(0.3))
        self.head, self.unused = nn.Linear(units, sum(self.sizes)), nn.Linear(1, 1)
        self.tied, self.plain_tensor = self.head, torch.ones(units)
        self.register_buffer("mask", torch.tensor([-torch.inf]))

    def forward(self, info_state, players):
        ramp = torch.arange(len(self.plain_tensor), device=players.device) * players[:, None] / 16
        features = self.body(info_state).relu() * self.plain_tensor.to(players.device) + ramp
        return self.head(features).split(self.sizes, dim=1)
