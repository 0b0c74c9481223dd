"""Every entry point takes a seed of any size, and none drops its high bits."""

import contextlib
import io

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec.cli import main

GAME, LARGE = "leduc_poker", 2**64


def made(seed):
    with osv.make(GAME, 32, seed=seed) as env:
        return env.reset().info_state


def reset(seed):
    with osv.make(GAME, 32) as env:
        return env.reset(seed=[seed + i for i in range(32)]).info_state


def ready_made(seed):
    with osv.make([rl_environment.Environment(GAME) for _ in range(32)], seed=seed) as env:
        return env.reset().info_state


def bot(seed):
    state = pyspiel.load_game("connect_four").new_initial_state()
    return search.Bot(state.get_game(), simulations=32, seed=seed).get_policy(state)


def evaluated(seed):
    return selfplay.evaluate("random", game=GAME, episodes=64, seed=seed)


def in_gymnasium(seed):
    adapter = pytest.importorskip("open_spiel_vec.adapters.gymnasium")
    with contextlib.closing(adapter.GymnasiumVectorEnv(GAME, 32, seed=seed)) as env:
        return env.reset(seed=seed)[0]


def in_sb3(seed):
    adapter = pytest.importorskip("open_spiel_vec.adapters.sb3")
    with contextlib.closing(adapter.SB3VecEnv(GAME, 32, seed=seed)) as env:
        env.seed(seed)
        return env.reset()


def in_torchrl(seed):
    adapter = pytest.importorskip("open_spiel_vec.adapters.torchrl")
    with contextlib.closing(adapter.TorchRLEnv(GAME, 32, seed=seed)) as env:
        env.set_seed(seed)
        return [x.tolist() for x in env.reset().values(True, True)]


def in_jax(seed):
    adapter = pytest.importorskip("open_spiel_vec.adapters.jax")
    with contextlib.closing(adapter.JaxEnv(GAME, 32, seed=seed)) as env:
        return env.reset(seed=seed).info_state


@pytest.mark.parametrize(
    "start",
    [
        *(made, reset, ready_made, evaluated, pytest.param(bot, marks=needs_build), in_gymnasium),
        *(pytest.param(each, marks=pytest.mark.long) for each in (in_sb3, in_torchrl, in_jax)),
    ],
)
def test_in_python(start):
    with np.printoptions(threshold=10**6):
        assert repr(start(LARGE)) == repr(start(LARGE)) != repr(start(0))


@needs_build
@pytest.mark.parametrize(
    "words",
    [
        "eval mcts --game=kuhn_poker --episodes=2 --simulations=2",
        "rate mcts random --game=tic_tac_toe --episodes=2 --simulations=2",
        "play random mcts --game=tic_tac_toe --simulations=2",
        "check nim --games=2 --seconds=0.01",
    ],
)
def test_in_commands(words, monkeypatch, capsys, tmp_path):
    if words.startswith("rate"):
        pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("quit\n"))
    main([*words.split(), f"--seed={LARGE + 1}"])
    assert capsys.readouterr().out
