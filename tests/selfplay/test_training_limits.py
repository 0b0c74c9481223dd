"""Divergence, time limits, bad sizes, and what training asks of torch."""

import csv
import math
import time

import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec.cli import main

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from open_spiel_vec.selfplay import (  # noqa: E402
    _checkpoint,
    _network,
    _settings,
)

TINY = {"num_envs": 8, "batch_steps": 64, "width": 8, "show_progress": False}
pytestmark = pytest.mark.usefixtures("no_plot")


@pytest.mark.parametrize(
    "words",
    [
        "kuhn_poker --steps=3072 --learning_rate=1e9",
        "connect_four --steps=512 --num_envs=16 --batch_steps=256 --learning_rate=10",
    ],
)
def test_a_run_that_diverges_says_so_and_resumes_with_a_lower_rate(words, tmp_path, capsys):
    game, steps, *_ = words.split()
    with pytest.raises(SystemExit, match="1"):
        main(["train", *words.split(), f"--out={tmp_path}"])
    assert "training diverged" in capsys.readouterr().err
    trained = selfplay.train(game, tmp_path, resume=True, learning_rate=1e-3)
    assert steps == f"--steps={trained}"
    assert _checkpoint.load(tmp_path)[0].settings.learning_rate == 1e-3


def test_divergence_keeps_the_work_before_it(tmp_path):
    selfplay.train("kuhn_poker", tmp_path, steps=128, **TINY)
    before = _checkpoint.load(tmp_path)[1]["policy"]
    with pytest.raises(selfplay.DivergenceError, match="checkpoint of step 128"):
        selfplay.train("kuhn_poker", tmp_path, steps=256, resume=True, learning_rate=1e9)
    torch.testing.assert_close(_checkpoint.load(tmp_path)[1]["policy"], before, rtol=0, atol=0)


def test_stored_runs_with_values_that_are_now_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr(_settings, "require_shares", lambda settings: None)
        selfplay.train("kuhn_poker", tmp_path, steps=64, average_from=20, **TINY)
    assert selfplay.train("kuhn_poker", tmp_path, steps=128, resume=True, average_from=20) == 64
    run = _checkpoint.load(tmp_path)[0]
    with monkeypatch.context() as release:
        release.setattr(_checkpoint, "_are_finite", lambda tensors: True)
        _checkpoint.save(tmp_path, run, {"policy": {"weight": torch.tensor([math.nan])}})
    with pytest.raises(selfplay.CheckpointError, match="diverged"):
        selfplay.load_policy(tmp_path)


def test_sampling_follows_the_legal_logits_however_low_they_are():
    logits = torch.tensor([[5, -3e9, 5, -3e9, -3.1e9], [9, 0, 9, math.log(3), -200]])
    mask = torch.tensor([False, True, False, True, True])
    log_policy = _network.log_policy(logits, mask).repeat(4000, 1)
    chosen = _network.sample(log_policy, torch.Generator().manual_seed(0)).view(-1, 2)
    for row, expected in enumerate(logits.masked_fill(~mask, -math.inf).softmax(1).tolist()):
        shares = chosen[:, row].bincount(minlength=5) / 4000
        assert shares.tolist() == pytest.approx(expected, abs=0.03) and not shares[~mask].any()


def test_sampling_skips_masked_actions_when_sums_round_unevenly(monkeypatch):
    """A parallel scan, as on a GPU, may round the sum up at an entry that adds nothing."""
    monkeypatch.setattr(torch.Tensor, "cumsum", lambda *_, **__: torch.tensor([[1 - 1e-7, 1]]))
    monkeypatch.setattr(torch, "rand", lambda *_, **__: torch.zeros(1, 1))
    assert _network.sample(torch.tensor([[0, -1e9]]), torch.Generator()).item() == 0


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("hearts", {"batch_steps": 32, "num_envs": 8, "width": 8}),
        ("kuhn_poker", {"batch_steps": 10**7, "num_envs": 8, "width": 8}),
        ("kuhn_poker", {"batch_steps": 64, "num_envs": 8, "epochs": 10**6}),
        ("leduc_poker", {"average_from": 0, "batch_steps": 64, "num_envs": 32}),
    ],
)
def test_a_time_limit_is_kept(game, settings, tmp_path, monkeypatch):
    """By a clock that ticks once for each pass of the network, so that no machine is too slow."""
    clock, forward = [0.0], _network.Mlp.forward

    def timed(*arguments):
        clock[0] += 1
        assert clock[0] < 30
        return forward(*arguments)

    monkeypatch.setattr(_network.Mlp, "forward", timed)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    assert selfplay.train(game, tmp_path, minutes=20 / 60, show_progress=False, **settings)
    with (tmp_path / "metrics.csv").open() as file:
        assert float(list(csv.DictReader(file))[-1]["seconds"]) >= 20


def test_wide_games_get_smaller_batches():
    def sizes(game):
        settings = _settings.defaults(pyspiel.load_game(game), osv.make(game).spec)
        return settings.num_envs, settings.batch_steps

    assert sizes("dou_dizhu") == (128, 1024)
    assert (sizes("chess"), sizes("leduc_poker")) == ((128, 4096), (1024, 8192))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("average_from", 20),
        ("gamma", 2),
        ("width", 10**6),
        ("width", 10**30),
        ("batch_steps", 10**13),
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


def test_torch_picks_adams_kernels_off_the_cpu():
    chosen = _network.Adam([torch.zeros(1, device="meta")])._adam.defaults
    assert chosen["fused"] is chosen["foreach"] is None
    assert _network.Adam([torch.zeros(1, device="cpu:0")])._adam.defaults["fused"]
