"""Every setting either changes what a run learns, or is refused."""

import dataclasses
import functools

import pytest
from helpers import needs_build
from training import SMALL, TINY_SEARCHING, stored, torch

from open_spiel_vec import UsageError, selfplay
from open_spiel_vec.cli import main

pytestmark = pytest.mark.usefixtures("quick")
SHARED = {
    "network": "conv_resnet",
    "width": 5,
    "depth": 2,
    "swap_colours": True,
    "num_envs": 4,
    "batch_steps": 16,
    "max_episode_steps": 3,
    "learning_rate": 0.05,
    "momentum": 0.3,
    "max_gradient_norm": 1e-4,
    "gamma": 0.5,
}
CHANGES = {
    "ppo": SHARED
    | {
        "epochs": 1,
        "minibatches": 3,
        "merge_positions": False,
        "skip_forced": True,
        "gae_lambda": 0.1,
        "normalize_advantages": True,
        "clip": 1e-4,
        "value_weight": 3.0,
        "entropy_start": 1.0,
        "entropy_end": 1.0,
        "barrier": 1.0,
        "barrier_end": 1.0,
        "magnet": 9.0,
        "magnet_refreshes": 1,
        "magnet_drift": 0.1,
        "natural_gradient": True,
        "average_from": 0.0,
        "fade_after": 8,
        "cool_after": 8,
        "first_penalty": 0.1,
    },
    "alphazero": SHARED
    | {
        "simulations": 7,
        "considered_moves": 2,
        "random_moves": 0,
        "random_share": 0.9,
        "td_lambda": 0.1,
        "replay_steps": 16,
        "replay_share": 1.0,
        "reuse": 2.0,
        "minibatch_size": 8,
    },
}
USUAL = {
    "ppo": SMALL | {"batch_steps": 32, "steps": 96, "epochs": 2, "minibatches": 2, "magnet": 1.0},
    "alphazero": TINY_SEARCHING | {"steps": 64, "num_envs": 2, "replay_steps": 99, "reuse": 1.0},
}
NETWORK = {"network": "resnet", "width": 4, "depth": 1, "swap_colours": False}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    @functools.cache
    def train(algorithm, **change):
        folder = tmp_path_factory.mktemp("run")
        selfplay.train("tic_tac_toe", folder, **USUAL[algorithm] | NETWORK | change)
        return torch.cat([each.flatten() for each in stored(folder)["policy"].values()])

    return train


@pytest.mark.parametrize(
    "algorithm", [pytest.param("ppo"), pytest.param("alphazero", marks=needs_build)]
)
def test_each_setting_changes_the_weights(algorithm, weights):
    """The tensor that a run sees, and rivalry, have tests of their own in games that suit them."""
    kind = {"ppo": selfplay.PPO, "alphazero": selfplay.AlphaZero}[algorithm].Settings
    changes = CHANGES[algorithm]
    assert {x.name for x in dataclasses.fields(kind)} - {"observation_type", "rivalry"} == {
        *changes
    }
    usual = weights(algorithm)
    assert usual.equal(weights(algorithm, seed=0))
    assert not [k for k, x in changes.items() if usual.equal(weights(algorithm, **{k: x}))]


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("hex", {"natural_gradient": True}),
        ("dark_hex", {"magnet_refreshes": 5}),
        ("tic_tac_toe", {"magnet_refreshes": 5}),
        ("tic_tac_toe", {"magnet_drift": 0.5}),
        ("tic_tac_toe", {"clip": 0.1, "epochs": 1, "minibatches": 1}),
        ("tic_tac_toe", {"minibatches": 10**9}),
        ("tic_tac_toe", {"swap_colours": True}),
        ("nim", {"swap_colours": True, "network": "resnet"}),
        ("kuhn_poker", {"width": 8, "network": "table"}),
        ("kuhn_poker", {"depth": 1, "network": "symmetric_table"}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(game, options, tmp_path):
    with pytest.raises(UsageError, match=f"{next(iter(options))}=.* would do nothing"):
        selfplay.train(game, tmp_path / "run", **{"algorithm": "ppo", "steps": 8} | options)
    assert not (tmp_path / "run").exists()


def test_a_width_takes_a_network_that_has_one(tmp_path):
    selfplay.train("kuhn_poker", tmp_path, preset="bluffing_table", width=7, steps=8, **SMALL)
    assert selfplay.load_policy(tmp_path).network.actor[0].out_features == 7


def test_a_seed_may_be_of_any_size(tmp_path, monkeypatch):
    monkeypatch.undo()  # The match against random play takes the seed too.
    monkeypatch.setattr("open_spiel_vec._runs.metrics.Metrics.plot", lambda *_: None)
    assert selfplay.train("tic_tac_toe", tmp_path, seed=2**64, width=4, steps=8, **SMALL)
    assert selfplay.load_policy(tmp_path).run.seed == 2**64


def test_the_help_begins_with_the_common_flags(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    first = capsys.readouterr().out.partition("further options")[0]
    assert "--minutes" in first and "--resume" in first and first.count("\n  --") <= 14
