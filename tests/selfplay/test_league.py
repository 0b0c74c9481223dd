"""Earlier selves, and training against others."""

import shutil
import signal

import numpy as np
import pyspiel
import pytest
from exact_values import exact_return
from helpers import ROOT, needs_build
from open_spiel.python import policy
from open_spiel.python.algorithms import best_response

import open_spiel_vec as osv
from open_spiel_vec import selfplay

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from open_spiel_vec.selfplay import _checkpoint, _league, _learner  # noqa: E402

pytestmark = pytest.mark.usefixtures("no_plot")
RUN = ROOT / "tests/data/run-v1"
TINY = {"num_envs": 8, "batch_steps": 64, "width": 8, "show_progress": False}


def kept(folder):
    return {int(path.name): path for path in sorted((folder / "past").iterdir())}


@pytest.mark.parametrize("algorithm", ["ppo", pytest.param("alphazero", marks=needs_build)])
def test_earlier_selves_are_runs_of_their_own(algorithm, tmp_path):
    options = {**TINY, "algorithm": algorithm}
    selfplay.train("tic_tac_toe", tmp_path, steps=256, keep_every=128, **options)
    then = _checkpoint.load(tmp_path)[1]["policy"]
    selfplay.train("tic_tac_toe", tmp_path, steps=448, resume=True, **options)
    selves = kept(tmp_path)
    assert list(selves) == [128, 256, 384]
    torch.testing.assert_close(_checkpoint.load(selves[256])[1]["policy"], then, rtol=0, atol=0)
    assert selfplay.evaluate(selves[128], selves[384], episodes=3)[1].episodes == 3
    assert selfplay.train("tic_tac_toe", selves[128], steps=192, resume=True) == 64


@pytest.mark.parametrize("network", ["table", "mlp"])
def test_it_learns_the_best_response_to_a_frozen_player_in_each_seat(network, tmp_path):
    game, options = pyspiel.load_game("kuhn_poker"), {"network": network, "show_progress": False}
    selfplay.train("kuhn_poker", tmp_path, steps=300_000, opponent="random", **options)
    root, frozen = game.new_initial_state(), policy.UniformRandomPolicy(game)
    for seat in (0, 1):
        best = best_response.BestResponsePolicy(game, seat, frozen).value(root)
        assert exact_return(game, selfplay.load_policy(tmp_path), frozen, seat) > 0.9 * best


@pytest.mark.parametrize("game", ["kuhn_poker(players=3)", "goofspiel(num_cards=3)"])
def test_it_learns_only_from_its_own_seat(game, tmp_path, monkeypatch):
    events, add = [], selfplay.RolloutBuffer.add_decisions

    class Frozen:
        def act(self, decisions):
            assert decisions.info_state.dtype == np.float32
            events.extend(("theirs", seat) for seat in decisions.players.tolist())
            return decisions.legal_mask.argmax(axis=1)

    def noted(buffer, env_ids, players, *others, **fields):
        events.extend(("ours", seat) for seat in players.tolist())
        add(buffer, env_ids, players, *others, **fields)

    def step(env, actions, real=osv.BatchEnv.step):
        batch = real(env, actions)
        if len(env) == 1 and batch.is_first[0]:
            episodes.append(set(events))
            events.clear()
        return batch

    episodes = []
    monkeypatch.setattr(selfplay.RolloutBuffer, "add_decisions", noted)
    monkeypatch.setattr(osv.BatchEnv, "step", step)
    selfplay.train(game, tmp_path, steps=128, opponent=Frozen(), **{**TINY, "num_envs": 1})
    count = pyspiel.load_game(game).num_players()
    for episode in episodes:
        assert sorted(seat for _, seat in episode) == list(range(count))
        assert [side for side, _ in episode].count("ours") == 1
    assert len({seat for each in episodes for side, seat in each if side == "ours"}) == count
    with pytest.raises(selfplay.CheckpointError, match="pass it again"):
        selfplay.train(game, tmp_path, steps=192, resume=True)
    assert selfplay.train(game, tmp_path, steps=192, resume=True, opponent="self") == 64


@pytest.mark.parametrize("opponent", ["past", RUN])
def test_a_stopped_run_ends_with_the_same_weights(opponent, tmp_path, monkeypatch):
    selfplay.train("kuhn_poker", tmp_path / "whole", steps=512, opponent=opponent, **TINY)
    iterate = _learner.Learner.iterate

    def interrupted(learner, *arguments):
        if learner.counters["steps"] == 256:
            signal.raise_signal(signal.SIGINT)
        return iterate(learner, *arguments)

    monkeypatch.setattr(_learner.Learner, "iterate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("kuhn_poker", tmp_path / "stopped", steps=512, opponent=opponent, **TINY)
    selfplay.train("kuhn_poker", tmp_path / "stopped", resume=True)
    whole, stopped = (_checkpoint.load(tmp_path / name)[1] for name in ("whole", "stopped"))
    torch.testing.assert_close(whole, stopped, rtol=0, atol=0)
    assert len(whole["league"]["scores"]) == 7 * (opponent == "past")


def test_the_selves_that_still_win_are_met_most(tmp_path):
    """In the prisoner's dilemma, the self that defects beats a learner that cooperates."""
    selfplay.train("matrix_pd", tmp_path, steps=128, keep_every=64, **TINY)
    for steps, bias in ((64, [-50.0, 50.0]), (128, [50.0, -50.0])):
        run, groups = _checkpoint.load(kept(tmp_path)[steps])
        groups["policy"]["actor.4.bias"] = torch.tensor(bias)
        _checkpoint.save(kept(tmp_path)[steps], run, groups)
    env, met = osv.make("matrix_pd", 512, packed=True), []
    league, batch = _league.League(env, pyspiel.load_game("matrix_pd"), tmp_path, 0), env.reset()
    for update in range(120):
        league.prepare(128 + update)
        league.deal(batch)
        batch = env.step(league.play(selfplay.decisions(batch))[1].clip(0))
        met += league.rivals.tolist()
    assert league.scores == pytest.approx({64: 1, 128: 0.5}, abs=0.01)
    shares = [met.count(rival) / len(met) for rival in (-1, 64, 128)]
    assert shares == pytest.approx([0.5, 0.4, 0.1], abs=0.04)


def test_a_released_run_goes_on_as_a_league_whose_selves_may_be_removed(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    start, batch = (run := _checkpoint.load(folder)[0]).counters["steps"], run.settings.batch_steps
    options = {"resume": True, "show_progress": False}
    selfplay.train(run.game, folder, steps=start + 3 * batch, opponent="past", **options)
    shutil.rmtree(folder / "past")
    assert selfplay.train(run.game, folder, steps=start + 5 * batch, **options) == 2 * batch


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("catch", {"opponent": "past"}, "one player"),
        pytest.param(
            "hex", {"opponent": "mcts", "algorithm": "alphazero"}, "only PPO", marks=needs_build
        ),
        ("hex", {"opponent": "pst"}, "holds no run"),
        ("hex", {"keep_every": 0}, "keep_every"),
    ],
)
def test_a_mistake_leaves_no_folder(game, options, words, tmp_path):
    with pytest.raises(osv.UsageError, match=words):
        selfplay.train(game, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
