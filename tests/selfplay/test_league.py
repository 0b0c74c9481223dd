"""Earlier selves, and training against others."""

import shutil

import numpy as np
import pyspiel
import pytest
from exact_values import exact_return
from helpers import ROOT, needs_build
from open_spiel.python import policy
from open_spiel.python.algorithms import best_response
from training import TINY, assert_same_checkpoint, interrupt_at, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._runs import checkpoint as _checkpoint

pytestmark = pytest.mark.usefixtures("quick")
RUN = ROOT / "tests/data/run-v1"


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


@pytest.mark.parametrize("preset", ["exploiter_table", "exploiter"])
def test_it_learns_the_best_response_to_a_frozen_player_in_each_seat(preset, tmp_path):
    game, options = pyspiel.load_game("kuhn_poker"), {"preset": preset, "show_progress": False}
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
    options = {"steps": 512, "opponent": opponent, "on_update": interrupt_at(320), **TINY}
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("kuhn_poker", tmp_path / "stopped", **options)
    selfplay.train("kuhn_poker", tmp_path / "stopped", resume=True)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "stopped")
    assert len(stored(tmp_path / "whole")["league"]["scores"]) == 7 * (opponent == "past")


def league_of(game, folder, biases, updates):
    """Each self has fixed logits. The learner has the first one's, and does not learn."""
    options = {**TINY, "num_envs": 512, "batch_steps": 512, "learning_rate": 0.0}
    selfplay.train(game, folder, steps=512 * len(biases), keep_every=512, **options)
    for path, bias in zip([*kept(folder).values(), folder], [*biases, biases[0]], strict=True):
        run, groups = _checkpoint.load(path)
        for name in ("policy", "network"):
            groups[name]["actor.4.bias"] = torch.tensor(bias)
        _checkpoint.save(path, run, groups)
    options = {"steps": 512 * (len(biases) + updates), "keep_every": 10**9, "opponent": "past"}
    selfplay.train(out=folder, resume=True, show_progress=False, **options)
    return stored(folder)["league"]


@pytest.mark.long
def test_the_selves_that_still_win_are_met_most(tmp_path, monkeypatch):
    """In the prisoner's dilemma, the self that defects beats a learner that cooperates."""
    from open_spiel_vec.selfplay._ppo.league import League

    met, play = [], League.play
    monkeypatch.setattr(League, "play", lambda x, turn: met.extend(x.rivals) or play(x, turn))
    league = league_of("matrix_pd", tmp_path, [[50.0, -50.0], [-50.0, 50.0]], 120)
    assert dict(league["scores"].tolist()) == pytest.approx({512: 0.5, 1024: 1}, abs=0.01)
    shares = [met.count(rival) / len(met) for rival in (-1, 1024, 512)]
    assert shares == pytest.approx([0.5, 0.4, 0.1], abs=0.04)


def test_a_self_is_scored_by_its_stakes_and_not_by_how_often_it_wins(tmp_path):
    """In this game paper wins much from rock, and loses little to scissors."""
    mixed, paper = [np.log(0.2), -50.0, np.log(0.8)], [-50.0, 50.0, -50.0]
    table = np.array(pyspiel.load_game("matrix_brps").row_utilities())
    assert table[1] @ [0.2, 0, 0.8] > 0 > np.sign(table[1]) @ [0.2, 0, 0.8]
    league = league_of("matrix_brps", tmp_path, [list(map(float, mixed)), paper], 150)
    assert dict(league["scores"].tolist())[1024] > 0.49  # By wins it would be 0.2.


def test_a_released_run_goes_on_as_a_league_whose_selves_may_be_removed(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    start, batch = (run := _checkpoint.load(folder)[0]).steps, run.settings["batch_steps"]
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
        ("hex", {"keep_every": 0}, "keep_every"),
    ],
)
def test_a_mistake_leaves_no_folder(game, options, words, tmp_path):
    with pytest.raises(osv.UsageError, match=words):
        selfplay.train(game, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
