"""Runs every script in examples/ but Ray's, which test_ray.py runs."""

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


def test_two_halves():
    assert last_number(output_of("two_halves.py")) == 200 * 128


def test_shared_queue():
    assert last_number(output_of("shared_queue.py")) >= 8


def test_start_positions():
    assert "[[-1.0, 1.0]]" in output_of("start_positions.py")


def test_gymnasium():
    pytest.importorskip("gymnasium")
    assert -0.2 < last_number(output_of("gymnasium_loop.py")) < 0.2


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
