"""Runs every script in examples/ but Ray's and the games, which have tests of their own."""

import json
import re
import runpy
import sys

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, needs_build, run

import open_spiel_vec as osv


def output_of(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return run(command, timeout=280, env={"OMP_NUM_THREADS": "1"}).stdout


def last_number(text):
    return float(text.split()[-1])


def test_each_half_plays_its_own_games_by_the_models_choices(monkeypatch):
    received, recv = [], osv.BatchEnv.recv
    monkeypatch.setattr(osv.BatchEnv, "recv", lambda *x: received.append(recv(*x)) or received[-1])
    weights = runpy.run_path(ROOT / "examples/two_halves.py")["weights"]
    for env_id in (0, 255):
        views = [view for x in received for view in x.info_state[x.env_ids == env_id]]
        state = pyspiel.load_game("chess").new_initial_state()
        for view in views[:8]:
            score = int((np.array([state.observation_tensor()], np.float32) @ weights).sum())
            state.apply_action(state.legal_actions()[score % len(state.legal_actions())])
            assert view.tolist() == state.observation_tensor()
        assert len(views) > 50


def test_the_shared_queue_gets_whole_games():
    games = re.findall(r"moves: (.*)", output_of("shared_queue.py"))
    for moves in games:
        state = pyspiel.load_game("tic_tac_toe").new_initial_state()
        for move in json.loads(moves):
            state.apply_action_with_legality_check(move)
        assert state.is_terminal()
    assert len(set(games)) > 4


def test_start_positions():
    assert "[[-1.0, 1.0]]" in output_of("start_positions.py")


def test_gymnasium():
    pytest.importorskip("gymnasium")
    recorded = runpy.run_path(ROOT / "examples/gymnasium_loop.py")["recorded"]
    shares = [np.mean(np.equal(recorded.return_queue, x)) for x in (-1, 0, 1)]
    assert shares == pytest.approx([0.5, 0, 0.5], abs=0.05)  # Random games are seldom drawn.
    assert 9 < np.mean(recorded.length_queue) < 12  # They last 21 moves, and half are its own.


@pytest.mark.long
def test_mirror_descent():
    pytest.importorskip("torch")
    assert last_number(output_of("mirror_descent.py")) < 0.05


@pytest.mark.long
def test_selfplay():
    pytest.importorskip("torch")
    assert last_number(output_of("selfplay.py")) < 0.15


@pytest.mark.long
@needs_build
def test_alphazero():
    pytest.importorskip("torch")
    assert last_number(output_of("alphazero.py")) < 0.03


@pytest.mark.long
@pytest.mark.timeout(300)
def test_maskable_ppo_learns_the_second_seat_within_100k_steps():
    pytest.importorskip("sb3_contrib")
    assert last_number(output_of("sb3_maskable_ppo.py")) > 0.6


@pytest.mark.timeout(300)
@pytest.mark.long
def test_torchrls_ppo_loss_learns():
    """Random play has a mean return of zero over the two seats."""
    pytest.importorskip("torchrl")
    assert last_number(output_of("torchrl_ppo.py")) > 0.6


def test_jax_learns_inside_jit():
    pytest.importorskip("jax")
    assert last_number(output_of("jax_reinforce.py")) > 0.8


def test_the_dataset_replays_in_pyspiel(tmp_path):
    assert last_number(output_of("write_dataset.py", tmp_path / "games.npz")) >= 500
    data, game = np.load(tmp_path / "games.npz"), pyspiel.load_game("connect_four")
    spec, rows = osv.make(game).spec, iter(data["views"])
    assert data["layout"] == spec.packed_layout
    for moves, returns in zip(
        np.split(data["moves"], data["ends"][:-1]), data["returns"], strict=True
    ):
        state = game.new_initial_state()
        for move in moves:
            assert spec.unpack(next(rows)).tolist() == state.observation_tensor()
            state.apply_action(move)
        assert state.is_terminal() and state.returns() == returns.tolist()
