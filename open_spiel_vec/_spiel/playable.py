"""Tries a game's first position in Python, before compiled code takes its metadata on trust."""

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import facts, states
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.spec import Spec


def _first_fault(game: Game, spec: Spec | None) -> str:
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
    return ""


def check(game: Game, spec: Spec | None) -> None:
    """Plays up to the first decision. With no `spec`, it leaves the tensors alone."""
    facts.check_globals(game)
    try:
        fault = _first_fault(states.scratch_copy(game), spec)
    except Exception as error:
        fault = f"its first position raises {type(error).__name__}: {error}"
    if fault:
        raise UnsupportedGameError(f"{game.get_type().short_name} cannot be run: {fault}")
