"""Exact returns, by OpenSpiel's own walk of the game tree."""

from open_spiel.python.algorithms import expected_game_score


class _BySeat:
    def __init__(self, policies):
        self._policies = policies

    def __getitem__(self, seat):
        return self._policies[seat]

    def action_probabilities(self, state, seat):
        return self._policies[seat].action_probabilities(state, seat)


def exact_return(game, ours, theirs, seat):
    """Of `ours` in that seat, with `theirs` in all the others. Seats may move at once."""
    lineup = [ours if each == seat else theirs for each in range(game.num_players())]
    return expected_game_score.policy_value(game.new_initial_state(), _BySeat(lineup))[seat]
