import itertools
from types import SimpleNamespace

import numpy as np
import pyspiel
import pytest
from exact_values import exact_return
from open_spiel.python import policy

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._judging import estimates


class LastActionPolicy(policy.FirstActionPolicy):
    def action_probabilities(self, state, player_id=None):
        player = state.current_player() if player_id is None else player_id
        return {state.legal_actions(player)[-1]: 1.0}


@pytest.mark.parametrize(
    "name",
    ["kuhn_poker", "kuhn_poker(players=3)", "matrix_pd", "tiny_hanabi", "catch(rows=3,columns=3)"],
)
def test_payoffs_are_the_exact_returns_over_all_seats(name):
    game = pyspiel.load_game(name)
    kinds = policy.UniformRandomPolicy, policy.FirstActionPolicy, LastActionPolicy
    policies, seats = [kind(game) for kind in kinds], range(game.num_players())
    players = {
        "random": "random",
        "first": lambda views, masks: masks.argmax(axis=1),
        "last": lambda views, masks: masks.cumsum(axis=1).argmax(axis=1),
    }
    result = selfplay.tournament(players, game=name, episodes=4000)
    exact = np.zeros((3, 3))
    for i, j, seat in itertools.product(range(3), range(3), seats):
        exact[i, j] += exact_return(game, policies[i], policies[j], seat)
    exact /= len(seats)
    assert result.names == list(players) and result.payoffs == pytest.approx(exact, abs=0.15)
    has_rivals = name.startswith("kuhn")
    means = (exact.sum(axis=1) - exact.diagonal()) / 2 if has_rivals else exact.diagonal()
    means = exact.mean(axis=1) if name == "matrix_pd" else means
    assert [each.mean for each in result.mean_return.values()] == pytest.approx(means, abs=0.15)
    assert list(result.elo) == list(players) * has_rivals
    low, high = result.payoff_intervals.transpose(2, 0, 1)
    assert np.mean((low <= exact + 1e-9) & (exact - 1e-9 <= high)) > 0.75


def test_a_general_sum_game_gets_each_sides_returns_and_no_ratings():
    players = {"cooperates": lambda _, x: np.zeros(len(x), int), "random": "random"}
    result = selfplay.tournament(players, game="matrix_pd", episodes=2000)
    table = pyspiel.load_matrix_game("matrix_pd").row_utilities()
    field = np.mean([[1, 0], [0.5, 0.5]], axis=0)
    own, others = table[0] @ field, table[:, 0] @ field
    found = [
        x["cooperates"] for x in (result.mean_return, result.others_return, result.total_return)
    ]
    for (_, low, high), exact in zip(found, (own, others, own + others), strict=True):
        assert low < exact < high
    assert not result.elo
    assert selfplay.tournament(players | {"cooperates": "random"}, game="hearts", episodes=2).elo


def test_a_player_who_never_loses_gets_a_finite_rating():
    game = "zerosum(game=matrix_pd())"
    players = {"cooperates": lambda views, masks: np.zeros(len(views), int), "random": "random"}
    rating = selfplay.tournament(players, game=game, episodes=200).elo["random"]
    assert rating.low < 200 * np.log10(3) < rating.high  # It wins half, and draws the rest.
    players = {"cooperates": players["cooperates"], "defects": lambda _, x: np.ones(len(x), int)}
    mean, low, high = selfplay.tournament(players, game=game, episodes=50).elo["defects"]
    assert mean == pytest.approx(200 * np.log10(2.5 / 0.5)) and low < 0 < high  # One game a seat.


def test_ratings_follow_the_chips_and_not_the_count_of_pots():
    game = pyspiel.load_game("leduc_poker")
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(30):
        solver.evaluate_and_update_policy()
    nash = policy.pyspiel_policy_to_python_policy(game, solver.tabular_average_policy())
    table = {
        x.tobytes(): y
        for x, y in zip(np.float32(nash.state_in), nash.action_probability_array, strict=True)
    }
    fast = SimpleNamespace(probabilities=lambda x: [table[row.tobytes()] for row in x.info_state])
    players = {"nash": fast, "raises": lambda views, masks: masks.cumsum(axis=1).argmax(axis=1)}
    assert selfplay.evaluate(players["raises"], fast, game=game)[0].win.low > 0.5
    rating = selfplay.tournament(players, game=game, episodes=5000).elo["nash"]
    share = (
        0.5 + np.mean([exact_return(game, nash, LastActionPolicy(game), x) for x in (0, 1)]) / 26
    )
    assert 0 < rating.low < 200 * np.log10(share / (1 - share)) < rating.high


def test_each_deal_is_played_from_both_seats_so_that_luck_cancels():
    def bets(views, masks):
        return np.ones(len(views), int)

    result = selfplay.tournament({"a": bets, "b": bets}, game="kuhn_poker", episodes=1500)
    assert not result.payoffs.any() and result.elo["a"].mean == 0 and result.elo["a"].high < 1


def test_the_intervals_hold_the_true_ratings_19_times_in_20():
    true, rng, inside = np.array([-250, -20, 70, 200]), np.random.default_rng(0), []
    for _ in range(200):
        wins = np.triu(rng.binomial(200, 1 / (1 + 10 ** ((true - true[:, None]) / 400))), 1)
        ratings = estimates.elo(points := wins + np.tril(200 - wins.T, -1), points * points.T / 200)
        inside += [low < x < high for x, (_, low, high) in zip(true, ratings, strict=True)]
    assert 0.93 < np.mean(inside) < 0.975


def test_a_long_ladder_of_clean_sweeps_keeps_its_order():
    points = np.tril(np.full((30, 30), 10**6), -1)
    means = [each.mean for each in estimates.elo(points, 0 * points)]
    assert (np.diff(means) > 1000).all() and means == pytest.approx(-np.flip(means), abs=0.1)


def test_search_outranks_random_play_and_a_seed_repeats_it():
    def ratings(seed):
        players = {"m": "mcts", "r": "random"}
        return selfplay.tournament(players, game="tic_tac_toe", episodes=30, seed=seed).elo

    assert ratings(0) == ratings(0) and ratings(0)["m"].low > ratings(0)["r"].high


@pytest.mark.parametrize("players", [{"a": "random"}, ["random", "mcts"]])
def test_it_needs_two_named_players(players):
    with pytest.raises(osv.UsageError, match="two or more names"):
        selfplay.tournament(players, game="go")
