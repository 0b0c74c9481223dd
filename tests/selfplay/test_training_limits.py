"""Divergence, time limits, bad sizes, and what training asks of torch."""

import math
import time

import pyspiel
import pytest
from training import TINY, rows_of, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks.plain import Mlp
from open_spiel_vec._runs import checkpoint as _checkpoint
from open_spiel_vec._system import machine
from open_spiel_vec.cli import main

pytestmark = pytest.mark.usefixtures("quick")


@pytest.mark.parametrize(
    "words",
    [
        "kuhn_poker --steps=3072 --learning_rate=1e9",
        "connect_four --steps=512 --num_envs=16 --batch_steps=256 --learning_rate=10",
    ],
)
def test_a_run_that_diverges_says_so_and_resumes_with_a_lower_rate(words, tmp_path, capsys):
    game, steps, *_ = words.split()
    with pytest.raises(SystemExit) as ending:
        main(["train", *words.split(), f"--out={tmp_path}"])
    assert ending.value.code == 1 and "training diverged" in capsys.readouterr().err
    trained = selfplay.train(game, tmp_path, resume=True, learning_rate=1e-3)
    assert steps == f"--steps={trained}"
    assert _checkpoint.load(tmp_path)[0].settings["learning_rate"] == 1e-3


def test_divergence_keeps_the_work_before_it(tmp_path):
    selfplay.train("kuhn_poker", tmp_path, steps=128, **TINY)
    before = _checkpoint.load(tmp_path)[1]["policy"]
    with pytest.raises(selfplay.DivergenceError, match="checkpoint of step 128"):
        selfplay.train("kuhn_poker", tmp_path, steps=256, resume=True, learning_rate=1e9)
    torch.testing.assert_close(_checkpoint.load(tmp_path)[1]["policy"], before, rtol=0, atol=0)


def test_stored_runs_with_values_that_are_now_refused(tmp_path, monkeypatch):
    selfplay.train("kuhn_poker", tmp_path, steps=64, **TINY)
    run, groups = _checkpoint.load(tmp_path)
    run.settings["average_from"] = 20
    _checkpoint.save(tmp_path, run, groups)
    assert selfplay.train("kuhn_poker", tmp_path, steps=128, resume=True, average_from=20) == 64
    run = _checkpoint.load(tmp_path)[0]
    with monkeypatch.context() as release:
        release.setattr(_checkpoint, "_hold_nan", lambda tensors: False)
        _checkpoint.save(tmp_path, run, {"policy": {"weight": torch.tensor([math.nan])}})
    with pytest.raises(selfplay.CheckpointError, match="diverged"):
        selfplay.load_policy(tmp_path)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("hearts", {"batch_steps": 32, "num_envs": 8, "width": 8, "network": "scaled_mlp"}),
        ("kuhn_poker", {"batch_steps": 10**7, "num_envs": 8, "width": 8}),
        ("kuhn_poker", {"batch_steps": 64, "num_envs": 8, "epochs": 10**6}),
        (
            "leduc_poker",
            {"preset": "bluffing", "average_from": 0, "batch_steps": 64, "num_envs": 32},
        ),
    ],
)
def test_a_time_limit_is_kept(game, settings, tmp_path, monkeypatch):
    """By a clock that ticks once for each pass of the network, so that no machine is too slow."""
    clock, forward = [0.0], Mlp.forward

    def timed(*arguments):
        clock[0] += 1
        assert clock[0] < 30
        return forward(*arguments)

    monkeypatch.undo()  # Matches and the last fit must keep it too.
    monkeypatch.setattr("open_spiel_vec._runs.metrics.Metrics.plot", lambda *_: None)
    monkeypatch.setattr(Mlp, "forward", timed)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    assert selfplay.train(game, tmp_path, minutes=20 / 60, show_progress=False, **settings)
    assert float(rows_of(tmp_path)[-1]["seconds"]) >= 20


def test_a_cgroups_limit_on_memory_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "available_memory", lambda: 10**8)
    with pytest.raises(osv.UsageError, match=r"width=2000.*100 MB"):
        selfplay.train("kuhn_poker", tmp_path, width=2000)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("average_from", 20),
        ("gamma", 2),
        ("width", 10**6),
        ("width", 10**30),
        ("batch_steps", 10**13),
        ("width", True),
        ("epochs", 2.0),
        ("clip", math.nan),
        ("normalize_advantages", 1),
        ("observation_type", "pixels"),
        ("preset", "dense"),
        ("network", "mpl"),
        ("network_options", {"units": {1}}),
        ("seed", True),
        ("ranks", 0),
    ],
)
def test_an_impossible_setting_is_refused_by_name(name, value, tmp_path):
    with pytest.raises(osv.UsageError, match=name):
        selfplay.train("kuhn_poker", tmp_path / "run", minutes=1e-4, **{name: value})
    assert not (tmp_path / "run").exists()


def test_a_run_at_its_limit_says_so_and_stays_as_it_is(tmp_path, capsys):
    selfplay.train("kuhn_poker", tmp_path, steps=128, **TINY)
    before = (tmp_path / "checkpoint.safetensors").read_bytes()
    for limit in ([], ["--steps=64"], ["--minutes=1e-9"]):
        main(["train", "kuhn_poker", f"--out={tmp_path}", "--resume", *limit])
        printed = capsys.readouterr()
        assert "already reached its limit, with 128 steps" in printed.err and not printed.out
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == before


def test_the_callers_generators_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: pytest.fail("seeded CUDA"))
    before = torch.get_rng_state()
    selfplay.train("kuhn_poker", tmp_path, steps=64, **TINY)
    selfplay.load_policy(tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


def test_training_needs_no_foreach_kernels_which_mps_lacks(tmp_path, monkeypatch):
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *unused: False)
    assert selfplay.train("kuhn_poker", tmp_path, steps=64, **TINY) == 64


@pytest.mark.skipif("universal_poker" not in pyspiel.registered_names(), reason="lacks the game")
def test_a_first_move_on_which_openspiel_fails_is_named_before_any_work(tmp_path):
    game = "universal_poker(blind=100 50,bettingAbstraction=fchpa)"
    with pytest.raises(osv.UnsupportedGameError, match="HalfPot"):
        selfplay.train(game, tmp_path / "run")
    with pytest.raises(osv.UnsupportedGameError, match="HalfPot"):
        selfplay.exploitability("random", game=game)
    assert not (tmp_path / "run").exists()
    mended = game.replace(")", ",firstPlayer=2 1 1 1)")
    assert selfplay.train(mended, tmp_path / "run", steps=2000, preset="open_game", **TINY)


def test_torch_keeps_to_the_cores_that_a_container_may_use(tmp_path, monkeypatch, request):
    monkeypatch.setattr(machine, "_cpu_quota", lambda: 1)
    request.addfinalizer(lambda: torch.set_num_threads(1))
    torch.set_num_threads(4)
    seen = []
    options = {"steps": 64, "on_update": lambda _: seen.append(torch.get_num_threads())}
    selfplay.train("kuhn_poker", tmp_path, **options, **TINY)
    assert seen == [1] and torch.get_num_threads() == 4
