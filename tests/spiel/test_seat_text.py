"""A seat's text says no more than its tensors have, in pairs of games that differ in one move."""

import random

import pyspiel
import pytest

from open_spiel_vec._spiel import games

games.names()  # This registers the Python games.
HIDDEN = sorted(
    kind.short_name
    for kind in pyspiel.registered_games()
    if kind.default_loadable
    and kind.information == kind.Information.IMPERFECT_INFORMATION
    and kind.dynamics == kind.Dynamics.SEQUENTIAL
    and kind.chance_mode != kind.ChanceMode.SAMPLED_STOCHASTIC
    and (kind.provides_information_state_tensor or kind.provides_observation_tensor)
)
SLOW = {"bridge", "bridge_uncontested_bidding", "chat_game", "crossword"}
# Their text adds only what the whole table sees: the order of one's own cards, the call to go
# alone, the latest questions, the referee's words, and who won the last hand.
OPEN_EXTRAS = {"blackjack", "euchre", "go_fish", "phantom_go", "repeated_leduc_poker"}


def moves(state):
    if state.is_chance_node():
        return [outcome for outcome, chance in state.chance_outcomes() if chance]
    return state.legal_actions()


def seen(state, seat):
    has_recall = state.get_game().get_type().provides_information_state_tensor
    tensor = state.information_state_tensor if has_recall else state.observation_tensor
    return tensor(seat), state.legal_actions(seat), state.returns()[seat]


def look_alikes(game, rng):
    """Pairs of states, each with a seat that has seen and done the same in both."""
    one = game.new_initial_state()
    for _ in range(rng.choice([0, 1, 2, 4, 8, 16, 60])):
        if not (child := one.child(rng.choice(moves(one)))).is_terminal():
            one = child
    mover, other = one.current_player(), one.child(rng.choice(moves(one)))
    if mover < 0 or other.current_player() != mover:  # Or else the other gets an extra try.
        one.apply_action(rng.choice(moves(one)))
    seats = set(range(game.num_players())) - {mover}
    for _ in range(60):
        if one.is_terminal() or one.current_player() != other.current_player():
            return
        if not one.is_chance_node():
            seats = {seat for seat in seats if seen(one, seat) == seen(other, seat)}
            yield from ((one, other, seat) for seat in seats)
        if not (seats and (shared := sorted(set(moves(one)) & set(moves(other))))):
            return
        move = rng.choice(shared)
        one, other = one.child(move), other.child(move)


def shown(state, seat):
    names = [state.action_to_string(seat, action) for action in state.legal_actions(seat)]
    return games.seat_text(state, seat), names


def check(name, tries):
    game, rng, pairs = games.load(name), random.Random(0), 0
    for _ in range(tries):
        for one, other, seat in look_alikes(game, rng):
            assert shown(one, seat) == shown(other, seat)
            pairs += 1
    return pairs


@pytest.mark.parametrize(
    "name",
    ["dark_hex", "misere(game=dark_hex())", "leduc_poker", "phantom_ttt"],
)
def test_a_seat_is_shown_nothing_that_its_tensor_hides(name):
    assert check(name, 40) > 10


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in HIDDEN if name not in SLOW | OPEN_EXTRAS])
def test_no_game_shows_a_seat_what_its_tensor_hides(name):
    check(name, 60)


def test_hangman_does_not_show_its_word():
    start = games.load("python_hangman").new_initial_state()
    states = [start.child(word) for word in moves(start)]
    lengths = {len(state.word) for state in states}
    assert len({games.seat_text(state, 0) for state in states}) == len(lengths) < len(states)


def test_a_folded_hand_stays_hidden():
    start, raises, folds = games.load("repeated_leduc_poker").new_initial_state().child(0), 2, 0
    ends = [start.child(card).child(raises).child(folds) for card in (2, 5)]
    assert len({games.seat_text(state, 0) for state in ends}) == 1


def test_a_watcher_sees_everything():
    state = games.load("kuhn_poker").new_initial_state().child(0).child(2)
    assert (games.seat_text(state, None), games.seat_text(state, 1)) == ("0 2", "2")
