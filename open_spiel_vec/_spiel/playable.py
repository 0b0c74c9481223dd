"""Tries a game's first position in Python, before compiled code takes its metadata on trust."""

import pyspiel

from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._spiel import facts, states
from open_spiel_vec.errors import UnsupportedGameError, UsageError
from open_spiel_vec.spec import Spec

_TRIED_MOVES = 16


def _first_fault(game: Game, spec: Spec | None, tries_moves: bool) -> str:
    if reason := facts.why_badly_wrapped(game):
        return reason
    state = game.new_initial_state()
    if state.is_terminal():
        return "it is over before anyone has moved"
    while state.is_chance_node():
        outcomes = state.chance_outcomes()
        # The same outcome every time could repeat a tied roll for ever.
        state.apply_action(outcomes[hash((len(state.history()), 1)) % len(outcomes)][0])
    actions = range(game.num_distinct_actions())
    for player in range(0 if state.is_terminal() else game.num_players()):
        if any(int(action) not in actions for action in state.legal_actions(player)):
            return "it has legal actions outside its num_distinct_actions"
        if spec is None:
            continue
        size = len(getattr(state, f"{spec.observation_type}_tensor")(player))
        if size != spec.info_state_size:
            return f"its tensor has {size} values, not the {spec.info_state_size} it declares"
    is_tried = tries_moves and state.is_player_node()
    for action in state.legal_actions()[:_TRIED_MOVES] if is_tried else ():
        try:
            state.child(action)
        except pyspiel.SpielError:
            name = state.action_to_string(action)
            return f"OpenSpiel offers {name!r} as a first move, but fails when that is played"
    return ""


def check_start(state: State, subject: str) -> None:
    """OpenSpiel loads some positions on which it fails, at once or after any move."""
    try:
        if not state.history() and not facts.of(state.get_game()).hides_randomness:
            state = state.clone()  # After an error, a state may call itself terminal.
            if state.is_player_node():
                state.child(state.legal_actions()[0]).is_terminal()
        state.is_terminal()
    except pyspiel.SpielError as error:
        cause = "a side has no king" if "kInvalidSquare" in str(error) else str(error)
        raise UsageError(f"OpenSpiel cannot play on from {subject}: {cause}") from None


def check(game: Game, spec: Spec | None, tries_moves: bool = False) -> None:
    """Plays up to the first decision. With no `spec`, it leaves the tensors alone."""
    facts.check_globals(game)
    try:
        fault = _first_fault(states.scratch_copy(game), spec, tries_moves)
    except Exception as error:
        fault = f"its first position raises {type(error).__name__}: {error}"
    if fault:
        raise UnsupportedGameError(f"{game.get_type().short_name} cannot be run: {fault}")
