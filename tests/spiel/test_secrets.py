"""A game that claims perfect information either shows every draw, or is known to have secrets."""

import itertools
import random

import pyspiel
import pytest

from open_spiel_vec._spiel import games

games.names()  # This registers the Python games.
KINDS = {kind.short_name: kind for kind in pyspiel.registered_games()}
CLAIMING = [
    name
    for name, kind in sorted(KINDS.items())
    if kind.default_loadable
    and kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION
    and kind.chance_mode == pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC
    and kind.dynamics != pyspiel.GameType.Dynamics.MEAN_FIELD
]


def move(state, rng):
    if state.is_simultaneous_node():
        seats = range(state.num_players())
        state.apply_actions([rng.choice(state.legal_actions(seat) or [0]) for seat in seats])
    else:
        state.apply_action(rng.choice(state.legal_actions()))


def shown(state):
    kind, seats = state.get_game().get_type(), range(state.num_players())
    seen = [state.current_player(), *map(state.legal_actions, seats)]
    if kind.provides_observation_tensor:
        seen += map(state.observation_tensor, seats)
    if kind.provides_observation_string:
        seen += map(state.observation_string, seats)
    return seen


def future(state, decisions=12):
    """What is shown at the next decisions, with the same luck and choices for every state."""
    rng, seen = random.Random(0), []
    while len(seen) < decisions and not state.is_terminal():
        if not state.is_chance_node():
            seen.append(shown(state))
        move(state, rng)
    return seen


def hides_a_draw(game):
    """Whether two outcomes of a chance node look alike at the next decision, and differ later."""
    state, rng, draws = game.new_initial_state(), random.Random(0), 0
    for _ in range(60):
        if state.is_terminal() or draws == 4:
            break
        if state.is_chance_node():
            draws += 1
            futures = [future(state.child(outcome)) for outcome in state.legal_actions()[:12]]
            if any(a[:1] == b[:1] and a != b for a, b in itertools.combinations(futures, 2)):
                return True
        move(state, rng)
    return False


@pytest.mark.parametrize("name", CLAIMING)
def test_a_hidden_draw_is_known_as_a_secret(name):
    game = games.load(name)
    assert games.has_secrets(game) == hides_a_draw(game)


def test_a_wrapper_keeps_the_secrets_of_its_game():
    assert games.has_secrets(games.load("misere(game=python_hangman())"))
    assert games.has_secrets(games.load("kuhn_poker"))
    assert not games.has_secrets(games.load("misere(game=pig())"))
