"""What a search refuses, and that it survives what goes wrong."""

import signal
import sys
import time

import numpy as np
import pyspiel
import pytest
from helpers import Scripted, needs_build, needs_linux, run, script_command
from open_spiel.python import rl_environment
from open_spiel.python.games import tic_tac_toe
from searching import Projection, as_lists, mid_game

import open_spiel_vec as osv
from open_spiel_vec import search
from open_spiel_vec._spiel import games
from open_spiel_vec._system import native

pytestmark = needs_build
SEARCHABLE = [
    kind.short_name
    for kind in pyspiel.registered_games()
    if kind.default_loadable
    and kind.information == kind.Information.PERFECT_INFORMATION
    and kind.dynamics == kind.Dynamics.SEQUENTIAL
    and kind.chance_mode != kind.ChanceMode.SAMPLED_STOCHASTIC
    and (kind.provides_observation_tensor or kind.provides_information_state_tensor)
    and not games.has_secrets(pyspiel.load_game(kind.short_name))
]


@pytest.mark.parametrize("game", SEARCHABLE)
def test_every_game_of_perfect_information_is_served(game):
    with mid_game(game, 2, 3, backend="inline") as env:
        for evaluate, algorithm in ((None, "gumbel"), (Projection(env.spec), "puct")):
            searcher = search.Searcher(env, evaluate, algorithm=algorithm, simulations=3, seed=0)
            for _ in range(2):
                found = searcher.run()
                for state, action in zip(env.get_states(), found.actions, strict=True):
                    assert action in state.legal_actions()
                env.step(found.actions)


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        ("leduc_poker(suit_isomorphism=true)", "imperfect information"),
        ("dark_hex", "imperfect information"),
        ("python_hangman", "see what is hidden"),
        ("oshi_zumo", "take turns"),
        ("stones_and_gems", "generator"),
        ([lambda: rl_environment.Environment("phantom_ttt")], "imperfect information"),
        ([rl_environment.Environment(f"go(board_size=5,komi={x})") for x in (0.5, 9.5)], "one"),
    ],
)
def test_other_games_are_refused(game, reason):
    refusal = pytest.raises(osv.UnsupportedGameError, match=reason)
    with osv.make(game, backend="inline") as env, refusal:
        search.Searcher(env)


def test_an_environment_that_may_change_the_game_is_refused():
    with osv.make([Scripted()], backend="inline") as env:
        env.reset()
        with pytest.raises(osv.UsageError, match="Scripted"):
            search.Searcher(env).run()


def test_a_search_without_the_compiled_module_is_refused(monkeypatch):
    with osv.make("tic_tac_toe", engine="python") as env:
        monkeypatch.setattr(native, "module", lambda: None)
        with pytest.raises(osv.UnsupportedGameError, match="C\\+\\+20 compiler"):
            search.Searcher(env)


@pytest.mark.parametrize("simulations", [10**7, 10**30])
def test_trees_that_would_not_fit_are_refused(simulations):
    with osv.make("go", 1024) as env, pytest.raises(osv.UnsupportedGameError, match="memory"):
        search.Searcher(env, simulations=simulations)


@pytest.mark.parametrize(
    "option",
    [
        {"algorithm": "uct"},
        {"simulations": 0},
        {"simulations": 1.5},
        {"noise": "no"},
        {"seed": -1},
        {"evaluate": "network"},
        {"discount": 2},
        {"temperature": True},
        {"pb_c_init": float("nan")},
        {"dirichlet_alpha": 0},
        {"leaves_per_call": 0},
        {"num_workers": 0},
    ],
)
def test_a_wrong_option_is_named(option):
    with osv.make("tic_tac_toe") as env, pytest.raises(osv.UsageError, match=next(iter(option))):
        search.Searcher(env, **option)


def spoil(array, value):
    array = array.copy()
    array[-1] = value
    return array


def interrupt(logits, values):
    raise KeyboardInterrupt


@pytest.mark.sanitized
@pytest.mark.threaded
@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda x, v: (x[:, 1:], v), osv.UsageError, r"logits of shape \(64, 6\).*\(64, 7\)"),
        (lambda x, v: (x, v[:, 0]), osv.UsageError, r"values of shape \(64,\).*\(64, 2\)"),
        (lambda x, v: x, osv.UsageError, "pair"),
        (lambda x, v: (x, None), osv.UsageError, "values that are not numbers"),
        (lambda x, v: (spoil(x, np.nan), v), osv.UsageError, "NaN logit.*env 63"),
        (lambda x, v: (spoil(x, np.inf), v), osv.UsageError, "infinite logit"),
        (lambda x, v: (spoil(x, -np.inf), v), osv.UsageError, "every legal action"),
        (lambda x, v: (x, spoil(v, np.nan)), osv.UsageError, "NaN value"),
        (lambda x, v: (x, spoil(v, 3e38)), osv.UsageError, "too large"),
        (lambda x, v: 1 / 0, ZeroDivisionError, "zero"),
        (interrupt, KeyboardInterrupt, None),
    ],
)
def test_a_fault_of_the_evaluator_loses_nothing(algorithm, fault, error, message):
    with mid_game("connect_four", 64, 1) as env:
        sound = Projection(env.spec)

        def evaluate(leaves):
            answer = sound(leaves)
            return fault(*answer) if len(sound.calls) == 3 else answer

        options = {"algorithm": algorithm, "simulations": 8, "seed": 0, "num_workers": 2}
        searcher = search.Searcher(env, evaluate, **options)
        with pytest.raises(error, match=message):
            searcher.run()
        found = searcher.run()
        assert as_lists(found) == as_lists(search.Searcher(env, sound, **options).run())
        env.step(found.actions)


def test_torch_tensors_serve_as_they_come_from_a_network():
    torch = pytest.importorskip("torch")
    with mid_game("connect_four", 4, 3) as env:
        arrays = Projection(env.spec)

        def tensors(leaves):
            logits, values = (torch.tensor(x, requires_grad=True) for x in arrays(leaves))
            return logits.masked_fill(
                ~torch.from_numpy(leaves.legal_mask), -np.inf
            ), values.double()

        results = [search.Searcher(env, each, seed=0).run() for each in (arrays, tensors)]
    assert as_lists(results[0]) == as_lists(results[1])


def test_a_call_at_the_wrong_time_is_refused():
    with osv.make("connect_four", 2) as env:
        searcher = search.Searcher(env, lambda leaves: searcher.run())
        with pytest.raises(osv.UsageError, match="reset"):
            searcher.run()
        env.reset()
        with pytest.raises(osv.UsageError, match="already running"):
            searcher.run()
        with pytest.raises(osv.UsageError, match="env"):
            searcher.run([2])
        with pytest.raises(osv.UsageError, match="not a set"):
            searcher.run({1, 0})
    with pytest.raises(osv.UsageError, match="closed"):
        searcher.run()


def test_an_error_of_a_python_game_arrives_as_it_is(monkeypatch):
    with mid_game("python_tic_tac_toe", 2, 0, backend="inline") as env:
        searcher = search.Searcher(env, simulations=4)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(tic_tac_toe.TicTacToeState, "_apply_action", lambda *unused: 1 / 0)
            searcher.run()
        assert searcher.run().visits.sum() == 8


@pytest.mark.parametrize("plays_out", [False, True])
@pytest.mark.parametrize(
    ("method", "answer", "fault"),
    [
        ("_legal_actions", [], r"not over but has no legal action, after the moves \[\d, \d\]"),
        ("_legal_actions", [9], "9 is outside the game's num_distinct_actions"),
        ("current_player", 2, "its current player is 2"),
        ("rewards", [np.nan, 0], "NaN"),
        ("rewards", [0], "fewer rewards"),
        ("rewards", None, r"rewards\(\) did not give a list of numbers"),
    ],
)
def test_a_fault_of_a_python_game_is_named(monkeypatch, method, answer, fault, plays_out):
    sound = getattr(tic_tac_toe.TicTacToeState, method)

    def faulty(state, *player):
        return answer if len(state.history()) == 2 else sound(state, *player)

    with mid_game("python_tic_tac_toe", 1, 0, backend="inline") as env:
        with monkeypatch.context() as patch:
            patch.setattr(tic_tac_toe.TicTacToeState, method, faulty)
            searcher = search.Searcher(env, None if plays_out else Projection(env.spec))
            with pytest.raises(osv.WorkerError, match=fault):
                searcher.run()
        assert searcher.run().visits.sum() == 100


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
def test_raising_from_evaluate_stops_a_long_search_at_once(algorithm):
    def evaluate(leaves):
        if len(sound.calls) >= 20:
            sound.calls.clear()
            raise TimeoutError
        return sound(leaves)

    with mid_game("connect_four", 4, 2) as env:
        sound, started = Projection(env.spec), time.process_time()
        searcher = search.Searcher(env, evaluate, algorithm=algorithm, simulations=10**6)
        for _ in range(2):
            with pytest.raises(TimeoutError):
                searcher.run()
        assert time.process_time() - started < 1


@needs_linux
def test_ctrl_c_stops_playouts_at_once():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with mid_game("checkers", 8, 0) as env:
        searcher, started = search.Searcher(env, simulations=10**6), time.monotonic()
        timer = signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            with pytest.raises(KeyboardInterrupt):
                searcher.run()
        finally:
            signal.signal(signal.SIGALRM, before)
            signal.setitimer(signal.ITIMER_REAL, *timer)
        assert time.monotonic() - started < 10
        assert len(searcher.run([])) == 0 and len(env.reset()) == 8


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_program_ends_quietly_with_a_search_in_a_daemon_thread_or_a_forked_child(tmp_path):
    source = """
        import os, threading, time, warnings
        import open_spiel_vec as osv
        from open_spiel_vec import search

        warnings.simplefilter("ignore", DeprecationWarning)
        env = osv.make("go", 16, backend="inline")
        env.reset()
        searcher = search.Searcher(env, simulations=4, num_workers=2)
        searcher.run()
        if not os.fork():
            del searcher
            raise SystemExit
        assert os.wait()[1] == 0
        threading.Thread(target=search.Searcher(env, simulations=5000).run, daemon=True).start()
        time.sleep(0.2)
    """
    assert run(script_command(tmp_path, source)).stderr == ""
