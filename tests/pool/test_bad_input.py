import collections
import types

import numpy as np
import pyspiel
import pytest
from helpers import Scripted, followed, needs_bridge, needs_build
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import search

Environment = rl_environment.Environment


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("ches", {}, "Did you mean 'chess'"),
        ("", {}, "no game"),
        ("misere(game=tic_tac_to())", {}, "tic_tac_toe"),
        ("go(size=3)", {}, "size"),
        ("go(board_size=3", {}, "brackets"),
        ("repeated_game", {}, "repeated_game"),
        ("tarok", {}, "no tensor"),
        ("start_at(game=tic_tac_toe(),history=0;3;1;4;2)", {}, "over before"),
        ("chess", {"observation_type": "information_state"}, "observation_type='observation'"),
        (pyspiel.hulh_game_string("fullgame"), {}, "GB"),
        ("chess", {"num_envs": 10**9}, "TB of memory"),
        ("python_kuhn_poker", {"engine": "bridge"}, "written in Python"),
        ("chess", {"engine": "python", "backend": "thread"}, "GIL"),
        pytest.param("hive", {"engine": "kernel"}, "no kernel", marks=needs_build),
        pytest.param("kriegspiel", {"backend": "thread"}, "across threads", marks=needs_bridge),
        ([Scripted()], {"engine": "bridge"}, "env 0 needs Python, as it is a Scripted"),
        ([Environment("chess"), Environment("go")], {"backend": "process"}, "same sizes"),
    ],
)
def test_unsupported_games_say_why(game, options, words):
    with pytest.raises(osv.UnsupportedGameError, match=words):
        osv.make(game, **options)


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("chess", {"num_envs": 0}, "num_envs"),
        ("chess", {"num_envs": 2.0}, "num_envs"),
        ("chess", {"seed": -1}, "seed"),
        ("chess", {"autoreset": True}, "same_step"),
        ("chess", {"backend": "gpu"}, "inline"),
        ("chess", {"start_method": "clone"}, "spawn"),
        ("chess", {"step_timeout": 0}, "step_timeout"),
        ("chess", {"max_restarts": 1, "backend": "inline"}, "backend='process'"),
        ("chess", {"low": [0, 1]}, "1280"),
        ("chess", {"low": 2}, "exceed"),
        ("matrix_pd", {"players": "current"}, "simultaneous"),
        (3, {}, "game string"),
        ([], {}, "at least one"),
        (["chess"], {}, "item 0"),
        ([lambda: 3], {}, "no Environment"),
        ([Environment("chess")], {"num_envs": 2}, "holds 1"),
        ([Environment("chess")] * 2, {}, "more than once"),
    ],
)
def test_wrong_options_say_why(game, options, words):
    with pytest.raises(osv.UsageError, match=words):
        osv.make(game, **options)


@pytest.mark.parametrize(
    "actions",
    [[0.0, 1.0], np.ones(2), [True, False], ["0", "1"], [0, None], None, [0], [[0], [1]], 0],
)
def test_actions_of_the_wrong_type_or_shape_move_nothing(actions):
    env, oracle = followed("tic_tac_toe", 2)
    oracle.reset()
    with pytest.raises(osv.UsageError, match="actions must"):
        env.step(actions)
    oracle.step(np.array([0, 9, 1], np.uint8)[::2])


@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<u8", "<i4"])
@pytest.mark.parametrize("stride", [1, 2, -1])
def test_actions_mean_the_same_however_they_lie_in_memory(dtype, stride):
    _, oracle = followed("tic_tac_toe", 4)
    oracle.reset()
    oracle.step(np.arange(9, dtype=dtype)[::stride][:4])


def test_an_idle_seats_action_is_left_as_the_caller_gave_it():
    with osv.make("tic_tac_toe", 2, autoreset="disabled", max_episode_steps=1) as env:
        env.step(env.reset().sample_actions(0))
        env.step(actions := np.full(2, -1, np.int64))
    assert actions.tolist() == [-1, -1]


@pytest.mark.parametrize("front", [osv.make, osv.AsyncVectorEnv])
@pytest.mark.parametrize(
    "kind",
    [dict, set, frozenset, collections.UserDict, types.MappingProxyType, dict.keys],
)
def test_unordered_arguments_are_refused_and_move_nothing(front, kind):
    given = kind({0: 1, 1: 0})
    env, joint = front("connect_four", 2, backend="inline"), front("matrix_pd", 2, backend="inline")
    env.reset(), joint.reset()
    env.step([3, 4])
    for call in [
        lambda: env.step(given),
        lambda: (env.send if front is osv.make else env.step_async)(given),
        lambda: joint.step([given, given]),
        lambda: env.reset(given),
        lambda: env.reset(seed=given),
        lambda: env.reset(states=given),
        lambda: env.get_states(given),
    ]:
        with pytest.raises(osv.UsageError, match="a list"):
            call()
    assert [state.history() for state in env.get_states()] == [[3], [4]]


@pytest.mark.parametrize("front", [osv.make, osv.AsyncVectorEnv])
def test_numpys_scalars_serve_as_options(front):
    def deals(whole, truth, text, real):
        numbers = {"seed": 5, "first_env_id": 2, "max_episode_steps": 3, "num_workers": 1}
        options = {name: whole(value) for name, value in {**numbers, "max_restarts": 0}.items()}
        options.update(copy=truth(True), packed=truth(False), backend=text("inline"), high=real(9))
        env = front(text("leduc_poker"), whole(3), **options)
        env.reset(seed=whole(7))
        return [state.history() for state in env.get_states()], env.spec.high.tolist()

    assert deals(np.uint8, np.bool_, np.str_, np.float32) == deals(int, bool, str, float)


def test_a_joint_action_is_checked_before_openspiel_sees_it():
    env, oracle = followed("matrix_pd", 2, backend="inline")
    oracle.reset()
    with pytest.raises(osv.IllegalActionError) as info:
        env.step([[0, 0], [2, 0]])
    error = info.value
    assert (error.env_id, error.player, error.action, error.legal_actions) == (1, 0, 2, [0, 1])
    assert isinstance(error, ValueError) and isinstance(error, osv.VecError)
    oracle.step(np.asfortranarray([[0, 0], [1, 0]]))


def test_tensors_are_taken_as_actions():
    torch = pytest.importorskip("torch")
    _, oracle = followed("tic_tac_toe", 2)
    oracle.reset()
    oracle.step(torch.tensor([3, 4]))


def test_bounds_are_known_infinite_or_the_users():
    chess = osv.make("chess").spec
    state = pyspiel.load_game("chess").new_initial_state("8/8/8/4k3/8/8/4P3/4K3 b - - 100 90")
    assert chess.low.max() == 0 and chess.high.max() == 1
    assert np.array_equal(chess.high[960:1024], np.float32(state.observation_tensor(0))[960:1024])
    assert np.isinf(osv.make("hearts").spec.high).all()
    spec = osv.make("catch", low=-1, high=np.arange(50).reshape(10, 5)).spec
    assert spec.low.tolist() == [-1] * 50 and spec.high.tolist() == list(range(50))


@pytest.mark.parametrize("mover", "bw")
@pytest.mark.parametrize(
    ("game", "text"),
    [("shogi", "4k4/9/4P4/9/9/9/9/9/9 {} G 1"), ("chess", "4k3/8/8/8/8/8/P7/8 {} - - 0 1")],
)
def test_a_start_with_one_king_is_refused_and_the_pool_goes_on(game, text, mover):
    start = pyspiel.load_game(game).new_initial_state(text.format(mover))
    with osv.make(game, 2) as env:
        for _ in range(2):
            with pytest.raises(osv.UsageError, match="env 1: a side has no king"):
                env.reset(states=[None, start])
        assert not env.step(env.reset().sample_actions(0)).terminated.any()
    if env.engine != "python":
        with pytest.raises(osv.UsageError, match="no king"):
            search.Bot(game).step(start)
