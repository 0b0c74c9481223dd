"""Rebuilds pyspiel states from their moves, and checks that the result is the same state."""

from collections.abc import Sequence
from typing import Any

from open_spiel_vec import _catalog


def play_on(state: Any, moves: Sequence[int], *, checked: bool = False) -> Any:
    """Applies `moves`, which lists a joint move player by player."""
    at = 0
    while at < len(moves):
        if state.is_mean_field_node():
            state.update_distribution([0.0] * len(state.distribution_support()))
        elif state.is_simultaneous_node():
            joint = list(moves[at : at + state.num_players()])
            legal = map(state.legal_actions, range(len(joint)) if checked else ())
            if any(options and a not in options for a, options in zip(joint, legal, strict=False)):
                raise ValueError(f"the joint move {joint} is illegal")
            state.apply_actions(joint)
            at += len(joint)
        else:
            if checked and moves[at] not in state.legal_actions():
                raise ValueError(f"move {moves[at]} is illegal")
            state.apply_action(moves[at])
            at += 1
    return state


def replay(game: Any, root: str, history: Sequence[int], *, checked: bool = False) -> Any:
    first = game.new_initial_state(root) if root else game.new_initial_state()
    return play_on(first, history, checked=checked)


def _appearance(state: Any) -> list[Any]:
    kind, players = state.get_game().get_type(), range(state.num_players())
    seen = [state.history(), state.current_player()]
    if not _catalog.is_written_in_python(state):  # Their default `str` holds an address.
        seen.append(str(state))
    if not state.is_chance_node() and not state.is_mean_field_node():
        seen += [state.returns(), *map(state.legal_actions, players)]
        if kind.provides_information_state_tensor:
            seen += map(state.information_state_tensor, players)
        elif kind.provides_observation_tensor:
            seen += map(state.observation_tensor, players)
    return seen


def are_alike(state: Any, other: Any) -> bool:
    return _appearance(state) == _appearance(other)


def find_root(state: Any, game: Any) -> str | None:
    """The position from which `replay` on `game` gives `state`: "" if the usual, None if none."""
    root = ""
    if not _catalog.is_written_in_python(state):
        if hasattr(state, "start_fen"):
            root = state.start_fen()
        elif hasattr(state, "starting_state_str"):
            root = state.starting_state_str()
    try:
        return root if are_alike(state, replay(game, root, state.history(), checked=True)) else None
    except Exception:
        return None
