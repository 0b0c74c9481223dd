import numpy as np
import pytest
from helpers import needs_build
from searching import Projection, exact_returns, mid_game, standing_at

from open_spiel_vec import search

pytestmark = [needs_build, pytest.mark.sanitized]
both = pytest.mark.parametrize("algorithm", ["gumbel", "puct"])


@both
@pytest.mark.parametrize("game", ["connect_four", "pig(winscore=10)"])
def test_details_change_nothing_and_fit_the_evaluator(game, algorithm):
    with mid_game(game, 4, 3) as env:
        evaluate, states = Projection(env.spec), env.get_states()
        options = {"algorithm": algorithm, "simulations": 30, "noise": False, "seed": 0}
        plain = search.Searcher(env, evaluate, **options).run()
        result = search.Searcher(env, evaluate, **options).run(details=True)
    assert plain.priors is None and np.array_equal(plain.policy, result.policy)
    assert np.array_equal(np.isnan(result.action_values), result.visits == 0)
    for row, state in enumerate(states):
        (logits,), _ = evaluate.of_views([state.observation_tensor()])
        odds = np.exp(logits) * state.legal_actions_mask()
        assert np.allclose(result.priors[row], odds / odds.sum())
        tried = result.visits[row] > 0
        mean = np.average(result.action_values[row, tried], weights=result.policy[row, tried])
        assert mean == pytest.approx(result.values[row, state.current_player()], abs=1e-5)
        assert result.lines[row][0] == result.actions[row] and len(result.lines[row]) > 1
        for action in result.lines[row]:
            state.apply_action_with_legality_check(action)


@both
def test_a_proven_line_is_perfect_play(algorithm):
    histories = [0, 1, 4], [4, 0, 8, 2], [0, 3, 1, 4]
    with standing_at("tic_tac_toe", *histories, autoreset="disabled") as env:
        states = env.get_states()
        searcher = search.Searcher(env, algorithm=algorithm, simulations=3000, noise=False, seed=0)
        result = searcher.run(details=True)
        env.step(result.actions)
        ended = searcher.run([2], details=True)
    assert result.is_proven.all()
    assert (ended.lines, ended.is_proven.tolist(), ended.priors.any()) == ([[]], [False], False)
    for state, line, values in zip(states, result.lines, result.action_values, strict=True):
        exact = exact_returns(state)
        assert values[line[0]] == exact[state.current_player()]
        for action in line:
            state.apply_action(action)
            assert np.array_equal(exact_returns(state), exact)
        assert state.is_terminal()


def test_a_late_search_is_given_up():
    with mid_game("go(board_size=9)", 1, 0) as env:
        searcher, answers = search.Searcher(env, simulations=10**5), iter([False, False, True])
        with pytest.raises(TimeoutError):
            searcher.run(is_late=answers.__next__)
