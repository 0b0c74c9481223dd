import csv
import shutil
import signal
import subprocess
import sys

import pyspiel
import pytest
from helpers import ROOT, needs_build, needs_linux, wait_until
from open_spiel.python.algorithms import expected_game_score, exploitability
from open_spiel.python.policy import UniformRandomPolicy

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec.cli import main

torch = pytest.importorskip("torch")
_learner = pytest.importorskip("open_spiel_vec.selfplay._learner")
safetensors = pytest.importorskip("safetensors.torch")
torch.set_num_threads(1)  # Tests run side by side, where torch's threads fight for cores.
TINY = {"num_envs": 8, "batch_steps": 64, "width": 8, "show_progress": False}


@pytest.fixture(scope="module")
def kuhn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kuhn")
    main(["train", "kuhn_poker", "--steps=500000", "--seed=1", f"--out={folder}"])
    return folder


def logged_steps(folder):
    with (folder / "metrics.csv").open() as file:
        return [int(row["steps"]) for row in csv.DictReader(file) if row["format_version"]]


def test_kuhn_poker_is_learned_by_openspiels_own_measure(kuhn):
    policy = selfplay.load_policy(kuhn)
    theirs = exploitability.exploitability(pyspiel.load_game("kuhn_poker"), policy)
    assert theirs < 0.06 and selfplay.exploitability(kuhn) == pytest.approx(theirs)
    assert (kuhn / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_match_results_agree_with_the_exact_expectation(kuhn):
    policy = selfplay.load_policy(kuhn)
    for result in selfplay.evaluate(kuhn, episodes=20_000):
        seats = [UniformRandomPolicy(policy.game)] * 2
        seats[result.seat] = policy
        exact = expected_game_score.policy_value(policy.game.new_initial_state(), seats)
        mean, low, high = result.mean_return
        assert result.episodes == 20_000 and abs(mean - exact[result.seat]) < high - low < 0.05
        assert result.win.mean + result.draw.mean + result.loss.mean == pytest.approx(1)


def test_eval_plays_each_kind_of_opponent(kuhn, capsys):
    for opponent in ("random", "mcts", kuhn):
        main(["eval", str(kuhn), f"--opponent={opponent}", "--episodes=20"])
        printed = capsys.readouterr().out
        assert "exploitability: 0." in printed and "| 1    | 20 " in printed


@pytest.mark.parametrize(
    "game", ["chess", "go(board_size=5)", "kuhn_poker(players=3)", "goofspiel", "hanabi", "catch"]
)
@pytest.mark.usefixtures("no_plot")
def test_each_kind_of_game_trains_and_resumes(game, tmp_path):
    selfplay.train(game, tmp_path, steps=128, max_episode_steps=14, **TINY)
    before = safetensors.load_file(tmp_path / "checkpoint.safetensors")
    before = {name: tensor.clone() for name, tensor in before.items()}
    selfplay.train(game, tmp_path, steps=256, resume=True, show_progress=False)
    after = safetensors.load_file(tmp_path / "checkpoint.safetensors")
    assert logged_steps(tmp_path) == [64, 128, 192, 256]
    assert after["adam0/step"] > before["adam0/step"] > 0
    assert all(tensor.isfinite().all() for tensor in after.values())
    assert selfplay.evaluate(tmp_path, episodes=3)[0].episodes == 3


@pytest.mark.usefixtures("no_plot")
def test_a_seed_repeats_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("open_spiel_vec.selfplay._positions._FITTING_STEPS", 20)

    def weights(name, seed):
        selfplay.train("leduc_poker", tmp_path / name, steps=256, seed=seed, **TINY)
        return safetensors.load_file(tmp_path / name / "checkpoint.safetensors")[
            "policy/actor.0.weight"
        ]

    assert torch.equal(weights("a", 1), weights("b", 1))
    assert not torch.equal(weights("c", 1), weights("d", 2))


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("leduc_poker", "mlp"),
        ("leduc_poker", "table"),
        ("go(board_size=5)", "conv"),
        ("goofspiel", "mlp"),
        ("negotiation", "mlp"),
        ("hanabi", "residual"),
    ],
)
@pytest.mark.usefixtures("no_plot")
def test_a_run_that_was_stopped_ends_with_the_same_weights(game, network, tmp_path, monkeypatch):
    monkeypatch.setattr("open_spiel_vec.selfplay._positions._FITTING_STEPS", 20)
    options = {"steps": 64 * 6, "seed": 3, "network": network, **TINY}
    selfplay.train(game, tmp_path / "whole", **options)
    iterate = _learner.Learner.iterate

    def interrupted(learner, *arguments):
        if learner.counters["steps"] in (64, 64 * 3):
            signal.raise_signal(signal.SIGINT)
        return iterate(learner, *arguments)

    monkeypatch.setattr(_learner.Learner, "iterate", interrupted)
    for resume in (False, True):
        with pytest.raises(KeyboardInterrupt):
            selfplay.train(game, tmp_path / "stopped", resume=resume, **options)
    assert selfplay.train(game, tmp_path / "stopped", resume=True, **options) == 64 * 2
    whole, stopped = (
        safetensors.load_file(tmp_path / name / "checkpoint.safetensors")
        for name in ("whole", "stopped")
    )
    assert whole.keys() == stopped.keys()
    assert [name for name in whole if not torch.equal(whole[name], stopped[name])] == []


@needs_linux
@pytest.mark.parametrize("stop", [pytest.param("SIGINT", marks=pytest.mark.long), "SIGKILL"])
def test_a_running_run_is_left_alone_and_a_stopped_one_resumes(tmp_path, stop):
    command = [sys.executable, "-m", "open_spiel_vec", "train", "kuhn_poker", f"--out={tmp_path}"]
    with subprocess.Popen(
        [*command, "--steps=100000000", "--batch_steps=8192"],
        stderr=subprocess.DEVNULL,
        # A background job inherits an ignored SIGINT, unlike a terminal's command.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert wait_until(
                lambda: (tmp_path / "metrics.csv").exists() and logged_steps(tmp_path), 60
            )
            for resume in (False, True):
                with pytest.raises(selfplay.CheckpointError, match="another run is training"):
                    selfplay.train("kuhn_poker", tmp_path, steps=64, resume=resume)
            child.send_signal(getattr(signal, stop))
            assert child.wait(60) == (130 if stop == "SIGINT" else -9)
        finally:
            child.kill()
    reached = logged_steps(tmp_path)[-1]
    kept = (tmp_path / "metrics.csv").read_text()
    selfplay.train("kuhn_poker", tmp_path, steps=reached + 8192, resume=True)
    assert logged_steps(tmp_path) == list(range(8192, reached + 8193, 8192))
    assert stop == "SIGKILL" or (tmp_path / "metrics.csv").read_text().startswith(kept)


def test_a_run_is_never_overwritten_or_misread(kuhn, tmp_path):
    whole = (kuhn / "checkpoint.safetensors").read_bytes()
    for game, options, words in [
        ("kuhn_poker", {}, "--resume"),
        ("leduc_poker", {"resume": True}, "another game"),
        ("kuhn_poker", {"resume": True, "width": 3}, "width=128"),
    ]:
        with pytest.raises(selfplay.CheckpointError, match=words):
            selfplay.train(game, kuhn, **options)
    assert (kuhn / "checkpoint.safetensors").read_bytes() == whole
    with pytest.raises(selfplay.CheckpointError, match="no run"):
        selfplay.load_policy(tmp_path)
    with pytest.raises(osv.UsageError, match="device"):
        selfplay.train("kuhn_poker", tmp_path, device="abacus")
    for data, words in [
        (whole[:-9], "damaged"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (b"", "damaged"),
        (whole.replace(b'"format_version":"2"', b'"format_version":"9"'), "upgrade"),
    ]:
        (tmp_path / "checkpoint.safetensors").write_bytes(data)
        with pytest.raises(selfplay.CheckpointError, match=words):
            selfplay.load_policy(tmp_path)


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(folder, id=folder.name, marks=[needs_build] * ("alphazero" in folder.name))
        for folder in sorted((ROOT / "tests/data").glob("run-v*"))
    ],
)
def test_runs_of_every_format_version_open_and_resume(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "run")
    policy = selfplay.load_policy(folder)
    state = policy.game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    expected = [float(word) for word in (stored / "first-move.txt").read_text().split()]
    assert list(policy.action_probabilities(state).values()) == pytest.approx(expected, abs=1e-5)
    selfplay.train(str(policy.game), folder, steps=logged_steps(folder)[-1] + 64, resume=True)
    assert (folder / "metrics.csv").read_text().startswith((stored / "metrics.csv").read_text())
    assert len(logged_steps(folder)) == len(logged_steps(stored)) + 1
