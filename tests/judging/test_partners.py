"""Partners play together, and win together."""

import json

import numpy as np
import pyspiel
import pytest

from open_spiel_vec import _judging, rules, selfplay
from open_spiel_vec.cli import main


class Vote:
    """Each seat votes in turn. Seats 0 and 1 score for their own ones, and so do 2 and 3."""

    position = np.dtype([("moves", "i1"), ("ones", "i1", (2,))])

    def reset(self):
        self.moves = 0

    def turn(self, legal):
        legal[:] = True
        return rules.TERMINAL if self.moves == 4 else self.moves

    def apply(self, action):
        self.ones[self.moves // 2] += action
        self.moves += 1

    def returns(self, out):
        if self.moves == 4:
            out[:2], out[2:] = self.ones[0] - self.ones[1], self.ones[1] - self.ones[0]

    def observe(self, player, out):
        out[player] = 1


SIZES = {"players": 4, "actions": 2, "tensor_shape": (4,), "max_moves": 4, "utility": (-2, 2)}


@pytest.fixture(autouse=True, scope="module")
def paired_vote():
    """On import, it would join the sweep over OpenSpiel's games."""
    rules.game("paired_vote", **SIZES, sides=[(0, 1), (2, 3)])(Vote)


def last(views, masks):
    return masks.cumsum(axis=1).argmax(axis=1)


def saved_returns(game, path):
    """By pyspiel, from the moves."""
    returns = []
    for line in path.read_text().splitlines():
        state = pyspiel.load_game(game).new_initial_state()
        for action in json.loads(line)["actions"]:
            state.apply_action(action)
        returns.append(state.returns())
    return np.array(returns)


def test_a_player_takes_a_whole_side():
    seats = []

    class Noting:
        def act(self, decisions):
            seats.extend(decisions.players.tolist())
            return decisions.legal_mask.argmax(axis=1)

    results = selfplay.evaluate(Noting(), game="spades", episodes=3)
    assert set(seats[: len(seats) // 2]) == {0, 2} and [x.seat for x in results] == [0, 1, 2, 3]
    assert results[0][1:] == results[2][1:] and results.pooled.episodes == 6
    for seat in selfplay.evaluate(last, game="paired_vote", episodes=400, seed=2):
        assert seat.mean_return.low < 1 < seat.mean_return.high  # One vote alone would earn 0.5.
        assert seat.win.low < 0.75 < seat.win.high and seat.loss.mean == 0
    result = selfplay.tournament({"a": last, "b": "random"}, game="paired_vote", episodes=400)
    assert result.payoffs == pytest.approx(np.array([[0, 1], [-1, 0]]), abs=0.1)
    assert result.elo["a"].low > 0  # It does not say that it is zero-sum.


@pytest.mark.parametrize("game", ["euchre", "skat", "dou_dizhu"])
def test_partners_who_win_together_have_won(game, tmp_path):
    results = selfplay.evaluate("random", game=game, episodes=20, save=tmp_path / "a.jsonl")
    sides = 2 if game == "euchre" else len(results)
    returns = saved_returns(game, tmp_path / "a.jsonl").reshape(20, sides, -1)
    for result in results:
        own = returns[:, result.seat % sides, result.seat]
        assert (result.win.mean, result.loss.mean) == (np.mean(own > 0), np.mean(own < 0))
        assert result.mean_return.mean == pytest.approx(own.mean())
    assert results.pooled.win.mean == pytest.approx(np.mean([x.win.mean for x in results]))


def test_rivals_who_tie_for_the_most_points_have_drawn(tmp_path):
    game = "oh_hell(num_tricks_fixed=1)"
    results = selfplay.evaluate("random", game=game, episodes=50, save=tmp_path / "a.jsonl")
    own, *others = saved_returns(game, tmp_path / "a.jsonl")[::3].T
    assert results[0].draw.mean == np.mean(own == np.max(others, axis=0)) > 0
    assert results[0].margin.mean == pytest.approx(np.mean(own - np.mean(others, axis=0)))


def test_too_few_players_for_the_seats_take_whole_sides():
    one, other, third = players = [_judging.resolve("random") for _ in range(3)]
    arena = _judging.Arena("paired_vote", players)
    assert arena.seated([one, other]) == [one, one, other, other]
    assert arena.seated([one, other], taken=3) == [one, one, other]
    assert arena.seated([one, other], taken=0) == [other, one, one]
    assert arena.seated(players, taken=0) == [one, other, third]


def table_of(capsys):
    lines = capsys.readouterr().out.splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line]


def test_eval_pools_the_seats_and_shows_random_play_where_zero_is_not_par(tmp_path, capsys):
    main(["eval", "random", "--game=euchre", "--episodes=50"])
    assert [row[0] for row in table_of(capsys)[2:]] == ["0", "1", "2", "3", "all"]
    pytest.importorskip("torch")
    options = {"steps": 64, "num_envs": 8, "width": 8, "show_progress": False}
    selfplay.train("matrix_pd", tmp_path, **options)
    main(["eval", str(tmp_path), "--episodes=900", f"--save={tmp_path / 'a.jsonl'}"])
    header, *_, pooled, baseline = table_of(capsys)
    assert header[3:] == ["mean return", "others' return", "sum"]
    assert (pooled[:2], baseline[:2]) == (["this run", "all"], ["random", "all"])
    par = pyspiel.load_matrix_game("matrix_pd").row_utilities().mean()
    assert float(baseline[3].split()[0]) == pytest.approx(par, abs=0.3)
    assert len((tmp_path / "a.jsonl").read_text().splitlines()) == 1800


def test_training_takes_a_whole_side_against_an_opponent_and_in_its_own_check(tmp_path):
    pytest.importorskip("torch")
    asked, rows = [], []

    class Frozen:
        def act(self, decisions):
            asked.extend(decisions.players.tolist())
            return np.zeros(len(decisions.players), int)

    options = {"num_envs": 64, "batch_steps": 256, "learning_rate": 0.02, "show_progress": False}
    options |= {"opponent": Frozen(), "on_update": lambda update: rows.append(update.metrics)}
    selfplay.train("paired_vote", tmp_path, steps=2048, **options)
    counts = np.bincount(asked)
    assert counts.sum() == 1024 and counts[0] == counts[1] and counts[2] == counts[3]
    low, high = (rows[-1][f"return_vs_random_{end}"] for end in ("low", "high"))
    assert 0.5 < low < rows[-1]["return_vs_random"] < high < 1.5  # One vote earns at most 0.5.
