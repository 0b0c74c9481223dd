"""What kind of game it is."""

import pyspiel

from open_spiel_vec import make

_MOST_STATES = 100_000


def load(name: str) -> pyspiel.Game:
    make(name).close()  # It finds OpenSpiel's Python games too, and explains any refusal.
    return pyspiel.load_game(name)


def are_same(one: pyspiel.Game, other: pyspiel.Game) -> bool:
    is_namesake = one.get_type().short_name == other.get_type().short_name
    return bool(is_namesake and one.get_parameters() == other.get_parameters())


def has_hidden_information(game: pyspiel.Game) -> bool:
    """Whether good play may have to be random."""
    kind = game.get_type()
    return bool(
        kind.information != pyspiel.GameType.Information.PERFECT_INFORMATION
        or kind.dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    )


def is_cooperative(game: pyspiel.Game) -> bool:
    """Whether there is nobody to beat, in a team or alone."""
    kind = game.get_type()
    return bool(game.num_players() == 1 or kind.utility == pyspiel.GameType.Utility.IDENTICAL)


def decision_states(game: pyspiel.Game) -> list[pyspiel.State] | None:
    """Every state in which a player moves. None unless the game is small and turn-based."""
    kind = game.get_type()
    if (
        kind.dynamics != kind.Dynamics.SEQUENTIAL
        or kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC
        or not kind.provides_information_state_string
        or game.max_game_length() > 40
    ):
        return None
    states, left, found = game.new_initial_states(), _MOST_STATES, []
    while states and left > 0:
        state = states.pop()
        actions = state.legal_actions()
        left -= len(actions)
        states += map(state.child, actions)
        if state.is_player_node():
            found.append(state)
    return found if left > 0 else None
