"""Signals, lost pipes and kills, against the real command."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from helpers import needs_linux, wait_until
from training import TINY, logged_steps

from open_spiel_vec import selfplay
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._run import stopping

pytestmark = [needs_linux, pytest.mark.usefixtures("quick")]


def training(folder):
    words = ["train", "tic_tac_toe", f"--out={folder}", "--steps=1e9", "--device=cpu:0"]
    command = [sys.executable, "-m", "open_spiel_vec", *words, "--batch_steps=1024", "--width=8"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def has_begun(folder):
    return wait_until(lambda: (folder / "metrics.csv").exists() and logged_steps(folder), 60)


@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), (None, 141)], ids=["tee", "head"])
def test_a_run_whose_reader_has_gone_is_saved(stop, status, tmp_path):
    with training(tmp_path) as child:
        try:
            assert has_begun(tmp_path)
            if stop:
                child.send_signal(getattr(signal, stop))
            child.stdout.close()
            assert child.wait(60) == status
        finally:
            child.kill()
    assert selfplay.load_policy(tmp_path).steps == logged_steps(tmp_path)[-1]


def test_a_running_run_is_left_alone_and_a_killed_one_resumes(tmp_path):
    with training(tmp_path) as child:
        try:
            assert has_begun(tmp_path)
            for resume in (False, True):
                with pytest.raises(selfplay.CheckpointError, match="another run is training"):
                    selfplay.train("tic_tac_toe", tmp_path, steps=64, resume=resume)
        finally:
            child.kill()
    reached = logged_steps(tmp_path)[-1]
    selfplay.train(out=tmp_path, steps=reached + 1024, resume=True)
    assert logged_steps(tmp_path) == list(range(1024, reached + 1025, 1024))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_and_the_printed_command_carries_on(name, tmp_path, capsys, monkeypatch):
    number, loss, out = getattr(signal, name), selfplay.PPO.loss, tmp_path / "my run"
    sizes, unsent = ["--num_envs=8", "--batch_steps=64", "--steps=128", "--device=cpu:0"], [number]

    def signalled(learner, minibatch):
        while unsent:
            os.kill(os.getpid(), unsent.pop())
        return loss(learner, minibatch)

    monkeypatch.setattr(selfplay.PPO, "loss", signalled)
    before = signal.signal(
        number, signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    )
    try:
        with pytest.raises(SystemExit) as ending:
            main(["train", "kuhn_poker", f"--out={out}", *sizes])
    finally:
        signal.signal(number, before)
    assert ending.value.code == 128 + number and selfplay.load_policy(out).steps == 64
    words = shlex.split(capsys.readouterr().out.partition("open-spiel-vec")[2])
    main(words)
    assert "--device=cpu:0" in words and logged_steps(out) == [64, 128]


def test_under_nohup_a_closed_terminal_stops_nothing(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        options = {"on_update": lambda _: signal.raise_signal(signal.SIGHUP), "steps": 128}
        assert selfplay.train("kuhn_poker", tmp_path, **options, **TINY) == 128
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_long_update_is_cut_short_after_a_signal(tmp_path, monkeypatch):
    class Interrupted(selfplay.PPO):
        def loss(self, minibatch):
            signal.raise_signal(signal.SIGINT)  # A second one would not wait for the save.
            return super().loss(minibatch)

    monkeypatch.setattr(stopping, "PATIENCE_SECONDS", 0.0)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("nim", tmp_path, algorithm=Interrupted, epochs=10**9, **TINY)
    assert selfplay.load_policy(tmp_path).steps == 64
