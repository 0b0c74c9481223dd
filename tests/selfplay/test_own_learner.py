"""A user's loss, settings and callback, and the presets."""

import dataclasses
import re
import sys

import numpy as np
import pytest
from helpers import ROOT, needs_build
from training import TINY, TINY_SEARCHING, logged_steps, rows_of, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._runs import checkpoint
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._run import planning, session

pytestmark = pytest.mark.usefixtures("quick")


def favouring(base):
    class Favours(base):
        @dataclasses.dataclass
        class Settings(base.Settings):
            favourite: int = 0
            shift: float = -1.0
            learning_rate: float = 0.05

        def loss(self, minibatch):
            liked = minibatch.log_policy[:, self.settings.favourite]
            return {"dislike": -liked.mean(), "constant": self.settings.shift}

    return Favours


@pytest.mark.parametrize(
    ("base", "options"),
    [("PPO", TINY), pytest.param("AlphaZero", TINY_SEARCHING, marks=needs_build)],
)
def test_a_loss_is_followed_and_logged_and_its_settings_are_stored(base, options, tmp_path):
    algorithm = favouring(getattr(selfplay, base))
    options = options | {"algorithm": algorithm, "favourite": np.int64(2), "steps": 256}
    selfplay.train("catch", tmp_path, **options)
    assert selfplay.train(out=tmp_path, algorithm=algorithm, steps=512, resume=True) == 256
    policy, rows = selfplay.load_policy(tmp_path), rows_of(tmp_path)
    assert policy.action_probabilities(policy.game.new_initial_state().child(0))[2] > 0.95
    assert (policy.settings.favourite, policy.settings.learning_rate) == (2, 0.05)
    assert float(rows[-1]["dislike"]) < 0.05 < float(rows[0]["dislike"])
    assert {row["constant"] for row in rows} == {"-1"}
    with pytest.raises(selfplay.CheckpointError, match="favourite=2"):
        selfplay.train(out=tmp_path, algorithm=algorithm, favourite=1, resume=True)
    with pytest.raises(selfplay.CheckpointError, match="algorithm=Favours"):
        selfplay.train(out=tmp_path, algorithm=base.lower(), resume=True)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        (lambda rows: rows.mean(), "dict of named tensors"),
        (lambda rows: {"x": rows.mean().detach()}, "depend on the network"),
        (lambda rows: {"x": rows}, "'x' must be a scalar"),
        (lambda rows: {"steps": rows.mean()}, "'steps' is a column"),
    ],
)
def test_a_wrong_loss_is_named(terms, words, tmp_path):
    class Wrong(selfplay.PPO):
        def loss(self, minibatch):
            return terms(minibatch.values)

    with pytest.raises(osv.UsageError, match=words):
        selfplay.train("kuhn_poker", tmp_path, algorithm=Wrong, **TINY)


def test_a_callback_adds_columns_and_stops_the_run_saved(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    seen = []

    def watch(update):
        seen.append(update.network.actor[0].bias.detach().clone())
        if update.steps > 64:
            update.metrics["doubled"] = torch.tensor(2 * update.steps)
        return update.steps == 192

    assert selfplay.train("tic_tac_toe", tmp_path, on_update=watch, tensorboard=True, **TINY) == 192
    assert torch.equal(stored(tmp_path)["network"]["actor.0.bias"], seen[-1])
    selfplay.train(out=tmp_path, resume=True, steps=256)
    assert [row["doubled"] for row in rows_of(tmp_path)] == ["", "256", "384", ""]
    read = events.EventAccumulator(str(tmp_path)).Reload()
    assert [(x.step, x.value) for x in read.Scalars("doubled")] == [(128, 256), (192, 384)]
    assert [x.step for x in read.Scalars("approx_kl")] == logged_steps(tmp_path)


def test_a_callback_that_raises_loses_no_work(tmp_path):
    with pytest.raises(ZeroDivisionError):
        selfplay.train("kuhn_poker", tmp_path, on_update=lambda x: 1 / (x.steps - 128), **TINY)
    assert selfplay.load_policy(tmp_path).steps == 128


def test_the_example_runs_through_import_with_flags_of_its_own(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    brought, out = f"--import={ROOT / 'examples/mirror_descent.py'}", f"--out={tmp_path}"
    sizes = "--num_envs=8", "--batch_steps=64", "--steps=1.28e2", "--temperature=0.3"
    names = "--algorithm=MirrorDescent", "--network=Shared", '--network_options={"units": 9}'
    main(["train", "kuhn_poker", brought, out, *sizes, *names])
    printed = capsys.readouterr()
    assert "preset bluffing" in printed.err and "Shared(units=9)" in printed.err
    assert brought in printed.out
    settings = selfplay.load_policy(tmp_path).settings
    assert settings.temperature == 0.3 and all(f" {name}=" in printed.err for name in settings)
    main(["train", "--resume", out, brought, "--steps=192"])
    assert logged_steps(tmp_path) == [64, 128, 192] and float(rows_of(tmp_path)[0]["to_magnet"])


def test_every_flag_has_help_of_its_own(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "9999")
    monkeypatch.setattr("open_spiel_vec._system.subclasses.of_users", lambda base: [])
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    texts = re.findall(r"^  --\w+(?: \S+)?\s+([A-Za-z].*)", capsys.readouterr().out, re.MULTILINE)
    assert len(set(texts)) == len(texts) > 45


@pytest.fixture
def planned(monkeypatch, tmp_path):
    def plan(game, **options):
        return selfplay.train(game, tmp_path, **options).setup.run

    monkeypatch.setattr(session, "run", lambda request, ranks, _: planning.new(request, ranks))
    return plan


@pytest.mark.parametrize(
    ("game", "options", "preset", "network"),
    [
        ("kuhn_poker", {}, "bluffing", "mlp"),
        ("leduc_poker", {}, "bluffing_table", "symmetric_table"),
        ("liars_dice", {}, "bluffing_large", "mlp"),
        ("dark_hex", {}, "bluffing_large", "hidden_board"),
        ("phantom_ttt", {"observation_type": "observation"}, "bluffing_large", "mlp"),
        ("goofspiel", {}, "bluffing", "mlp"),
        ("euchre", {}, "tricks", "tricks"),
        ("euchre", {"depth": 3}, "tricks", "mlp"),
        ("gin_rummy", {}, "melds", "melds"),
        ("gin_rummy", {"depth": 3}, "melds", "mlp"),
        ("skat", {}, "counting_tricks", "counting_tricks"),
        ("solitaire", {}, "large_game", "scaled_mlp"),
        ("negotiation", {}, "bluffing_large", "scaled_mlp"),
        ("chess", {"algorithm": "ppo"}, "chess", "chess"),
        ("hex", {"algorithm": "ppo"}, "open_game", "conv"),
        ("leduc_poker", {"opponent": "random"}, "exploiter_table", "table"),
        ("kuhn_poker", {"preset": "bluffing_table"}, "bluffing_table", "symmetric_table"),
        ("hanabi", {}, "signalling", "hints"),
        ("tiny_hanabi", {}, "team", "mlp"),
        ("connect_four", {"algorithm": "ppo"}, "few_moves", "resnet"),
        pytest.param(
            "othello", {"algorithm": "alphazero"}, "cells", "conv_resnet", marks=needs_build
        ),
    ],
)
def test_the_preset_suits_the_game(game, options, preset, network, planned):
    run = planned(game, **options)
    assert (run.preset, run.network) == (preset, network)


@pytest.mark.parametrize("game", ["kuhn_poker", "hanabi"])
def test_a_flag_changes_only_itself(game, planned):
    usual = planned(game).settings
    for change in [
        {"learning_rate": 1e-3},
        {"width": 64},
        {"depth": 3},
        {"observation_type": "observation"},
    ]:
        assert planned(game, **change).settings == usual | change
    assert planned(game, minutes=10).settings == planned(game, steps=10**9).settings == usual


def test_wide_games_get_smaller_batches(planned):
    def sizes(game, **options):
        settings = planned(game, algorithm="ppo", **options).settings
        return settings["num_envs"], settings["batch_steps"]

    assert sizes("dou_dizhu", network="mlp") == (32, 1024)
    assert sizes("dou_dizhu") == (256, 8192)  # Its own network keeps the rows packed.


def test_numpys_scalars_serve_as_settings(tmp_path):
    whole = dict.fromkeys(("num_envs", "batch_steps", "steps", "seed", "keep_every"), np.int64(64))
    others = {"minutes": np.int64(1), "clip": np.float32(0.25), "normalize_advantages": np.True_}
    assert selfplay.train("kuhn_poker", tmp_path, width=np.uint8(8), **whole, **others) == 64
    run = checkpoint.load(tmp_path)[0]
    assert (run.target_seconds, run.settings["clip"], run.settings["width"]) == (60, 0.25, 8)


def test_ppo_takes_a_depth_and_an_observation_type(tmp_path):
    options = {"depth": 3, "observation_type": "observation", "steps": 64}
    selfplay.train("kuhn_poker", tmp_path, **options, **TINY)
    layers = selfplay.load_policy(tmp_path).network.actor
    assert (len(layers), layers[0].in_features) == (7, 7 + 2)
    assert selfplay.evaluate(tmp_path, ROOT / "tests/data/run-v1", episodes=5)[0].episodes == 5
