import time

import numpy as np
import pytest
from helpers import needs_build
from own_games import define_counting
from searching import exact_returns, mid_game
from training import TINY_SEARCHING as TINY
from training import assert_same_checkpoint, interrupt_at, rows_of, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._alphazero import replay as _replay

pytestmark = needs_build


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
    # Seeds 0 to 4 make 4 to 7 mistakes, with value errors of 0.28 to 0.36.
    assert mistakes <= 8 and np.abs(calls[0][1].numpy() - exact).mean() < 0.38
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
@pytest.mark.usefixtures("quick")
def test_a_stopped_run_of_each_kind_of_game_ends_with_the_same_weights(game, tmp_path):
    options = {"steps": 32 * 5, "max_episode_steps": 14, **TINY}
    selfplay.train(game, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train(game, tmp_path / "stopped", on_update=interrupt_at(32 * 3), **options)
    early = stored(tmp_path / "stopped")["policy"]
    assert selfplay.train(out=tmp_path / "stopped", resume=True, show_progress=False) == 32 * 2
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "stopped")
    stem = next(name for name in early if name.endswith("stem.weight"))
    assert not torch.equal(early[stem], stored(tmp_path / "whole")["policy"][stem])
    judged = selfplay.evaluate(
        tmp_path / "whole", episodes=2, search=True, simulations=2, max_episode_steps=4
    )
    assert judged[0].cut == 2


@pytest.mark.usefixtures("quick")
def test_envs_are_added_as_games_finish_and_a_stopped_run_adds_the_same(tmp_path, monkeypatch):
    sizes, ended, step = [], [0], osv.BatchEnv.step

    def noted(env, actions):
        batch = step(env, actions)
        assert len(env) <= max(16, ended[0] // 2)
        sizes.append(len(env))
        ended[0] += batch.terminated.sum()
        return batch

    options = TINY | {"num_envs": 48, "batch_steps": 96, "replay_steps": 999, "steps": 1200}
    with monkeypatch.context() as watched:
        watched.setattr(osv.BatchEnv, "step", noted)
        selfplay.train("tic_tac_toe", tmp_path / "whole", **options)
    assert sorted(set(sizes)) == [16, 32, 48] and sizes == sorted(sizes)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("tic_tac_toe", tmp_path / "cut", on_update=interrupt_at(384), **options)
    selfplay.train(out=tmp_path / "cut", resume=True, show_progress=False)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "cut")


@pytest.mark.usefixtures("quick")
def test_a_short_run_learns_from_games_of_the_usual_length(tmp_path):
    """Random games of 5x5 go last about 42 moves. With 256 envs, none could have passed 8."""
    options = TINY | {"num_envs": 256, "batch_steps": 1024, "simulations": 2, "reuse": 0.1}
    selfplay.train("go(board_size=5)", tmp_path, steps=2048, preset="cells", **options)
    assert all(float(row["episode_length"]) > 25 for row in rows_of(tmp_path))


@pytest.mark.usefixtures("quick")
def test_a_time_limit_ends_a_search(tmp_path, monkeypatch):
    """By a clock that ticks once for each pass of the network, so that no machine is too slow."""
    clock = [0.0]

    def tick(*unused):
        clock[0] += 1

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, *_: tick() if isinstance(module, selfplay.Network) else None
    ):
        selfplay.train("connect_four", tmp_path, minutes=50 / 60, **TINY | {"simulations": 800})
    assert 50 < clock[0] < 60


@pytest.mark.parametrize(
    ("game", "options", "error", "words"),
    [
        ("kuhn_poker", {}, osv.UnsupportedGameError, "imperfect information"),
        ("nim", {"algorithm": "muzero"}, osv.UsageError, "algorithm"),
        ("nim", {"epochs": 2}, osv.UsageError, "'epochs'"),
        ("nim", {"algorithm": "ppo"}, osv.UsageError, "'minibatch_size'"),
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


@pytest.mark.usefixtures("quick")
def test_the_memory_outlives_an_edit_of_binary(tmp_path):
    kept = None
    for steps, edits in (32, []), (40, [("moves=9", "moves=9, binary=True")]), (48, []):
        define_counting(tmp_path, *edits)
        selfplay.train("counting", tmp_path / "run", steps=steps, resume=steps > 32, **TINY)
        rows = osv.make("counting").spec.unpack(stored(tmp_path / "run")["replay"]["views"])
        assert len(rows) == steps and (kept is None or rows[: len(kept)].equal(kept))
        kept = rows


def test_resuming_cannot_change_the_algorithm(noughts):
    with pytest.raises(selfplay.CheckpointError, match="algorithm=alphazero"):
        selfplay.train("tic_tac_toe", noughts, algorithm="ppo", resume=True)


@pytest.mark.usefixtures("quick")
def test_a_divergence_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(selfplay.DivergenceError, match="--learning_rate"):
        selfplay.train("nim", tmp_path, steps=3200, learning_rate=1e12, **TINY)
    assert selfplay.train("nim", tmp_path, steps=64, learning_rate=1e-3, resume=True) == 64


@pytest.mark.parametrize("packed", [False, True])
def test_with_a_full_trace_each_target_becomes_the_rest_of_the_episodes_return(packed):
    with osv.make("cliff_walking(horizon=6)", 1, packed=packed) as env:
        settings = selfplay.AlphaZero.Settings(td_lambda=1)
        replay, batch = _replay.Replay(env.spec, 99, settings, False), env.reset()
        searcher, states = search.Searcher(env, simulations=2, seed=0), []
        while not batch.terminated[0]:
            states += env.get_states()
            before, found = batch, searcher.run()
            move = _replay.Move(found.actions, found.values, np.ones(1, bool), found.policy, 1)
            batch = env.step(found.actions)
            replay.add(before, move, found.actions, batch, batch.rewards)
    kept, final = replay.state(), states[-1].child(found.actions[0]).returns()[0]
    assert kept["targets"].ravel().tolist() == [final - s.returns()[0] for s in states]
    views = env.spec.unpack(kept["views"]).tolist()
    assert views == [state.information_state_tensor() for state in states] and len(views) > 1
