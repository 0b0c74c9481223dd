import signal

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from searching import exact_returns, mid_game

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec.cli import main

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
_alphazero = pytest.importorskip("open_spiel_vec.selfplay._alphazero")
_replay = pytest.importorskip("open_spiel_vec.selfplay._replay")
_symmetries = pytest.importorskip("open_spiel_vec.selfplay._symmetries")
torch.set_num_threads(1)
pytestmark = needs_build
TINY = {"algorithm": "alphazero", "num_envs": 8, "batch_steps": 32, "width": 8, "depth": 1}
TINY |= {"simulations": 4, "minibatch_size": 16, "replay_steps": 80, "show_progress": False}


def tensors(folder):
    return {
        k: x.clone() for k, x in safetensors.load_file(folder / "checkpoint.safetensors").items()
    }


@pytest.fixture(scope="module")
def noughts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noughts")
    flags = "--algorithm=alphazero", "--steps=30000", "--width=64", f"--out={folder}"
    main(["train", "tic_tac_toe", *flags])
    return folder


@pytest.mark.parametrize("options", [{}, {"packed": True, "players": "all"}])
def test_tic_tac_toe_is_learned_by_its_exact_values(noughts, options):
    policy, calls = selfplay.load_policy(noughts, greedy=True), []
    evaluate = selfplay.load_evaluator(noughts)
    with mid_game("tic_tac_toe", 100, 4, **options) as env:
        search.Searcher(env, lambda x: calls.append(evaluate(x)) or calls[-1], simulations=1).run()
        states = env.get_states()
    exact, mistakes = np.array(list(map(exact_returns, states))), 0
    for state, returns in zip(states, exact, strict=True):
        chances = policy.action_probabilities(state)
        mistakes += exact_returns(state.child(max(chances, key=chances.get)))[0] < returns[0]
    assert mistakes <= 12 and np.abs(calls[0][1].numpy() - exact).mean() < np.abs(exact).mean() / 2
    assert (noughts / "curve.png").exists()


def test_eval_plays_with_search_or_without(noughts, tmp_path, capsys):
    main(["eval", str(noughts), "--search", "--opponent=mcts", "--episodes=20", "--simulations=30"])
    assert "searches with 30 simulations" in capsys.readouterr().out
    selfplay.train("tic_tac_toe", tmp_path, steps=8, num_envs=8, width=8, show_progress=False)
    options = {"episodes": 100, "simulations": 400}
    bare, searching = (selfplay.evaluate(tmp_path, search=x, **options) for x in (False, True))
    assert bare[1].loss.mean > 0.3 and searching[1].loss.mean < 0.15


def test_an_evaluator_refuses_another_games_leaves(noughts):
    with mid_game("connect_four", 2, 0) as env, pytest.raises(osv.UsageError, match="tic_tac_toe"):
        search.Searcher(env, selfplay.load_evaluator(noughts)).run()


@pytest.mark.parametrize(
    "game",
    [
        "2048",
        "go(board_size=5)",
        "pig(players=3)",
        *(pytest.param(x, marks=pytest.mark.long) for x in ("chess", "python_tic_tac_toe")),
    ],
)
def test_a_stopped_run_of_each_kind_of_game_ends_with_the_same_weights(game, tmp_path, monkeypatch):
    options = {"steps": 32 * 5, "max_episode_steps": 14, **TINY}
    selfplay.train(game, tmp_path / "whole", **options)
    iterate = _alphazero.AlphaZero.iterate

    def interrupted(learner, *arguments):
        if learner.counters["steps"] == 32 * 2:
            signal.raise_signal(signal.SIGINT)
        return iterate(learner, *arguments)

    monkeypatch.setattr(_alphazero.AlphaZero, "iterate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train(game, tmp_path / "stopped", **options)
    early = tensors(tmp_path / "stopped")
    assert selfplay.train(game, tmp_path / "stopped", resume=True, show_progress=False) == 32 * 2
    whole, stopped = tensors(tmp_path / "whole"), tensors(tmp_path / "stopped")
    assert [name for name in whole if not torch.equal(whole[name], stopped[name])] == []
    assert not torch.equal(early["policy/trunk.stem.weight"], whole["policy/trunk.stem.weight"])
    assert selfplay.evaluate(tmp_path / "whole", episodes=2, search=True, simulations=2)


@pytest.mark.parametrize(
    ("game", "options", "error", "words"),
    [
        ("kuhn_poker", {}, osv.UnsupportedGameError, "imperfect information"),
        ("nim", {"algorithm": "muzero"}, osv.UsageError, "algorithm"),
        ("nim", {"epochs": 2}, osv.UsageError, "'epochs'"),
        ("nim", {"algorithm": "ppo"}, osv.UsageError, "'depth'"),
        ("nim", {"td_lambda": 2.0}, osv.UsageError, "td_lambda"),
        ("nim", {"network": "conv"}, osv.UsageError, "planes"),
        ("nim", {"depth": 10**9}, osv.UsageError, "depth.*memory"),
        ("nim", {"replay_steps": 10**13}, osv.UsageError, "replay_steps.*memory"),
        ("nim", {"minibatch_size": 10**13}, osv.UsageError, "minibatch_size.*memory"),
        ("nim", {"simulations": 10**13}, osv.UnsupportedGameError, "simulations.*memory"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(game, options, error, words, tmp_path):
    with pytest.raises(error, match=words):
        selfplay.train(game, tmp_path / "run", steps=8, **TINY | options)
    assert not (tmp_path / "run").exists()


def test_resuming_cannot_change_the_algorithm(noughts):
    with pytest.raises(selfplay.CheckpointError, match="algorithm=alphazero"):
        selfplay.train("tic_tac_toe", noughts, algorithm="ppo", resume=True)


def test_a_divergence_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(selfplay.DivergenceError, match="--learning_rate"):
        selfplay.train("nim", tmp_path, steps=3200, learning_rate=1e12, **TINY)
    assert selfplay.train("nim", tmp_path, steps=64, learning_rate=1e-3, resume=True) == 64


@pytest.mark.parametrize("packed", [False, True])
def test_with_a_full_trace_each_target_becomes_the_rest_of_the_episodes_return(packed):
    with osv.make("cliff_walking(horizon=6)", 1, packed=packed) as env:
        replay, batch = _replay.Replay(env.spec, 1, steps=99, gamma=1, trace=1), env.reset()
        searcher, states = search.Searcher(env, simulations=2, seed=0), []
        while not batch.terminated[0]:
            states += env.get_states()
            before, found = batch, searcher.run()
            replay.add(before, found, found.actions, batch := env.step(found.actions))
    stored, final = replay.state(), states[-1].child(found.actions[0]).returns()[0]
    assert stored["targets"].ravel().tolist() == [final - s.returns()[0] for s in states]
    views = env.spec.unpack(stored["views"][:, 0]).tolist()
    assert views == [state.information_state_tensor() for state in states] and len(views) > 1


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("2048(max_tile=32)", 8),
        ("breakthrough(rows=6,columns=5)", 2),
        ("connect_four", 2),
        ("connect_four(rows=5,columns=6,egocentric_obs_tensor=true)", 2),
        ("go(board_size=5)", 8),
        ("hex(board_size=4)", 2),
        ("hex(num_rows=3,num_cols=5)", 2),
        ("hex(board_size=4,swap=true)", 1),
        ("mnk(m=4,n=5,k=3)", 4),
        ("othello", 4),
        ("tic_tac_toe", 8),
    ],
)
def test_a_turned_game_is_a_game_of_pyspiel_with_the_turned_views(name, count):
    game, rng, spec = pyspiel.load_game(name), np.random.default_rng(0), osv.make(name).spec
    views, actions = _symmetries.of(game, spec)
    assert len(np.unique(views, axis=0)) == len(actions) == count

    def view(state):
        return np.array(state.observation_tensor(0))

    for of_view, of_action in [*zip(views, actions, strict=True)] * 3:
        state, turned = game.new_initial_state(), game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(rng.choice(state.legal_actions()))
                children = map(turned.child, turned.legal_actions())
                turned = next(x for x in children if (view(x) == view(state)[of_view]).all())
                continue
            assert (
                turned.legal_actions_mask()
                == np.take(state.legal_actions_mask(), of_action).tolist()
            )
            state.apply_action(action := rng.choice(state.legal_actions()))
            turned.apply_action(of_action.tolist().index(action))
            assert (view(turned) == view(state)[of_view]).all()
        assert turned.is_terminal() and turned.returns() == state.returns()


@pytest.mark.parametrize(
    ("name", "opening", "move"),
    [
        ("breakthrough(rows=6,columns=5)", "e5e4", "a5b4"),
        ("connect_four", "x6", "x1"),
        ("go(board_size=5)", "B e5", "B b1"),
        ("hex(board_size=4)", "c3", "b1"),
        ("tic_tac_toe", "x(2,2)", "x(0,1)"),
    ],
)
def test_with_colours_swapped_the_second_seats_move_looks_like_the_firsts(name, opening, move):
    game, spec = pyspiel.load_game(name), osv.make(name).spec
    views, actions = _symmetries.colour_swap(game, spec)
    assert actions[actions].tolist() == sorted(actions) and views[views].tolist() == sorted(views)

    def change(state, action):
        assert action in state.legal_actions()
        return np.subtract(state.child(action).observation_tensor(0), state.observation_tensor(0))

    first = game.new_initial_state()
    second, action = first.child(first.string_to_action(opening)), first.string_to_action(move)
    stones = slice(75 if name.startswith("go") else None)  # Its last plane says whose turn it is.
    assert (change(second, actions[action])[views] == change(first, action))[stones].all()
