"""Tells whether two games have the same rules. Snapshots store the answer, so its form is fixed."""

import contextlib
import hashlib

import numpy as np
import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters
from open_spiel_vec._spiel import facts, loading

# A game that only may have borrowed its name gets a shorter look than one that cannot be loaded.
_FEW_STATES, _MANY_STATES = 200, 50_000


def _spell(params: Parameters) -> str:
    if "name" not in params:
        return "()"
    shown = {
        k: _spell(v) if isinstance(v, dict) else v for k, v in facts.with_defaults(params).items()
    }
    name = shown.pop("name")
    return f"{name}({','.join(f'{key}={shown[key]}' for key in sorted(shown))})"


def _can_play(game: Game) -> bool:
    known = facts.of(game)
    is_harmless = not (known.hides_randomness or known.wants_own_process)
    return is_harmless and not facts.is_mean_field(game) and not facts.why_badly_wrapped(game)


def _digest_of_play(game: Game) -> str:
    digest = hashlib.sha256()

    def add(values: object) -> None:
        digest.update(np.asarray(values, "<f8").tobytes())

    if isinstance(game, pyspiel.NormalFormGame):
        for player in range(game.num_players()):
            add(np.shape(utilities := game.player_utilities(player)))
            add(utilities)
        return digest.hexdigest()[:16]
    states = [game.new_initial_state()]
    is_named = loading.can_load_again(game) or loading.is_renamed(game)
    for _ in range(_FEW_STATES if is_named else _MANY_STATES):
        if not states:
            break
        state = states.pop()
        actions = state.legal_actions()
        add([state.current_player(), *actions])
        add(state.chance_outcomes() if state.is_chance_node() else state.returns())
        states += map(state.child, actions[:_FEW_STATES])
    return digest.hexdigest()[:16]


@loading.once_a_game
def of(game: Game) -> str:
    """Equal for games with the same rules, however their strings were spelled or seeded."""
    known, params = facts.of(game), loading.shown_parameters(game)
    if not known.own.wraps:
        params = {**game.get_type().parameter_specification, **params}
    text = (
        f"{_spell(facts.with_seed(params, 0))} with {game.num_players()} players, "
        f"{game.num_distinct_actions()} actions"
    )
    with contextlib.suppress(Exception):  # A game that raises here is refused elsewhere, by name.
        text += f" and returns from {game.min_utility()} to {game.max_utility()}"
        is_unnamed = any(record.from_data for record in known.records) or loading.is_renamed(game)
        if is_unnamed and _can_play(game):
            text += f", rules {_digest_of_play(game)}"
    return text
