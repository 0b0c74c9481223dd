"""Fair searches, honest intervals, and games that are played to their end."""

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from open_spiel.python import policy

import open_spiel_vec as osv
from open_spiel_vec import _judging, selfplay
from open_spiel_vec._judging import estimates
from open_spiel_vec._judging.estimates import Sample
from open_spiel_vec.search._effort import Effort


def first(views, masks):
    return masks.argmax(axis=1)


def last(views, masks):
    return masks.cumsum(axis=1).argmax(axis=1)


@needs_build
def test_mcts_earns_no_more_than_a_fair_player_can_against_nash():
    game = pyspiel.load_game("kuhn_poker")
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(300):
        solver.evaluate_and_update_policy()
    nash = policy.pyspiel_policy_to_python_policy(game, solver.tabular_average_policy())
    seats = selfplay.evaluate("mcts", nash, episodes=1500, simulations=8)
    assert seats[0].mean_return.low < -1 / 18 and seats[1].mean_return.low < 1 / 18


@pytest.mark.parametrize(
    ("name", "deals"), [("kuhn_poker", [[1, 0], [1, 2]]), ("leduc_poker", [[2, 0], [2, 5]])]
)
@needs_build
def test_mcts_plays_alike_whatever_the_other_seat_holds(name, deals):
    game, player, chosen = pyspiel.load_game(name), _judging.resolve("mcts", effort=Effort(9)), []
    for own, other in deals:
        with osv.make(game, 40) as env:
            player.sit(env, game)
            batch = env.reset(states=[game.new_initial_state().child(own).child(other)] * 40)
            chosen.append(player.act(selfplay.decisions(batch), np.arange(40) / 40).tolist())
    assert chosen[0] == chosen[1] and len(set(chosen[0])) > 1


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        ("phantom_ttt", "see what is hidden"),
        ("misere(game=oh_hell())", "see what is hidden"),
        ("turn_based_simultaneous_game(game=matrix_rps())", "see what is hidden"),
        ("python_hangman", "see what is hidden"),
        ("goofspiel", "take turns"),
        ("stones_and_gems", "generator"),
    ],
)
@needs_build
def test_mcts_refuses_a_game_that_it_could_only_play_by_cheating(game, cause):
    with pytest.raises(osv.UsageError, match=cause):
        selfplay.evaluate("mcts", game=game, episodes=1)


def test_players_who_would_repeat_a_game_get_the_same_openings_in_both_seats():
    one, other = selfplay.evaluate(first, first, game="connect_four", episodes=200)
    assert one.opening_moves == 4 and 180 < one.independent < 200
    assert (one.win, one.loss) == (other.loss, other.win) and 0.1 < one.win.mean < 0.9
    rating = selfplay.tournament({"a": first, "b": last}, game="connect_four").elo["a"]
    assert rating.low < 0 < rating.high  # Each is the other's mirror image.


def test_a_game_that_can_only_repeat_counts_once():
    seat = selfplay.evaluate(last, first, game="matrix_pd", episodes=500)[0]
    assert (seat.independent, seat.opening_moves, seat.win.mean) == (1, 0, 1)
    assert seat.win.low < 0.25 and seat.mean_return.low < 5


def test_players_with_luck_of_their_own_get_no_openings():
    seat = selfplay.evaluate("random", first, game="connect_four", episodes=50)[0]
    assert (seat.independent, seat.opening_moves) == (50, 0)


@needs_build
def test_five_wins_in_five_leave_room_for_losses():
    seat = selfplay.evaluate("mcts", game="hex(board_size=3)", episodes=5, simulations=2000)[0]
    assert seat.win.mean == seat.mean_return.mean == seat.mean_return.high == 1
    assert seat.mean_return.low == pytest.approx(2 * seat.win.low - 1, abs=0.15)


@pytest.mark.parametrize("count", [5, 30, 400])
@pytest.mark.parametrize("chances", [[0.05, 0, 0.95], [0.5, 0, 0.5], [0.03, 0.9, 0.07]])
def test_a_means_interval_holds_the_truth_19_times_in_20(count, chances):
    rng, values = np.random.default_rng(0), np.array([-1.0, 0.0, 1.0])
    found = [
        estimates.mean([Sample(rng.choice(values, count, p=chances), count)], -1, 1)
        for _ in range(400)
    ]
    assert np.mean([low <= values @ chances <= high for _, low, high in found]) > 0.92
    assert np.median([high - low for _, low, high in found]) < 4.2 / count**0.5


@pytest.mark.parametrize("value", [0, 1, 1e9])
def test_results_that_differ_only_by_rounding_are_no_surer_than_equal_ones(value):
    equal = np.full(100, float(value))
    rounded = equal + np.arange(100) % 2 * max(value, 1) * 2e-15
    found = [estimates.mean([Sample(x, 100)], value - 26, value + 26) for x in (rounded, equal)]
    assert np.ptp(rounded) and found[0].low < value - 0.1
    assert found[0] == pytest.approx(found[1], abs=1e-5)


def test_a_cut_game_is_reported_as_cut_and_never_as_a_draw():
    seat = selfplay.evaluate("random", game="tic_tac_toe", episodes=400, max_episode_steps=5)[0]
    assert seat.draw.mean == seat.loss.mean == 0 and seat.mean_return.mean == 1
    assert seat.cut == pytest.approx(400 * (1 - seat.win.mean)) and 300 < seat.cut < 400
    result = selfplay.tournament(
        {"a": "random", "b": last}, game="go", episodes=7, max_episode_steps=1
    )
    assert result.cut == 14 and np.isnan(result.payoffs[0, 1]) and result.elo["a"].high > 300


@pytest.mark.usefixtures("quick")
def test_a_runs_training_cap_does_not_rule_its_matches(tmp_path):
    options = {"steps": 64, "num_envs": 8, "width": 8, "show_progress": False}
    selfplay.train("connect_four", tmp_path, max_episode_steps=6, **options)
    seat = selfplay.evaluate(tmp_path, episodes=50)[0]
    assert seat.cut == 0 and seat.draw.mean < 0.1
    result = selfplay.tournament({"run": tmp_path, "a": first, "b": "random"}, episodes=50)
    assert result.cut == 0 and result.elo["a"].low > result.elo["b"].high
