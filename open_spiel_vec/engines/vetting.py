"""Refuses, before the first step, games and envs that could not be run faithfully."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec import _catalog, spec
from open_spiel_vec.engines import drivers
from open_spiel_vec.errors import UnsupportedGameError, UsageError


def _first_fault(game: Any, game_spec: spec.Spec) -> str:
    state = game.new_initial_state()
    if state.is_terminal():
        return "it is over before anyone has moved"
    while state.is_chance_node():
        outcomes = state.chance_outcomes()
        # The same outcome every time could repeat a tied roll for ever.
        state.apply_action(outcomes[hash((len(state.history()), 1)) % len(outcomes)][0])
    for player in range(0 if state.is_terminal() else game_spec.num_players):
        if any(not 0 <= action < game_spec.num_actions for action in state.legal_actions(player)):
            return "it has legal actions outside its num_distinct_actions"
        size = len(getattr(state, f"{game_spec.observation_type}_tensor")(player))
        if size != game_spec.info_state_size:
            return f"its tensor has {size} values, not the {game_spec.info_state_size} it declares"
    return ""


def check_playable(game: Any, game_spec: spec.Spec) -> None:
    """Plays up to the first decision, since metadata alone can lie."""
    try:
        fault = _first_fault(_catalog.scratch_copy(game), game_spec)
    except Exception as error:
        fault = f"its first position raises {type(error).__name__}: {error}"
    if fault:
        raise UnsupportedGameError(f"{game.get_type().short_name} cannot be run: {fault}")


def check_distinct(envs: Sequence[Any]) -> None:
    if len({id(drivers.find_environment(env) or env) for env in envs}) < len(envs):
        raise UsageError(
            "the same Environment appears more than once; build one for each env, as in "
            "[Environment(game) for _ in range(n)]"
        )


def common_spec(specs: Sequence[spec.Spec]) -> spec.Spec:
    def sizes(of: spec.Spec) -> str:
        return (
            f"{of.num_players} players, {of.num_actions} actions, a tensor of "
            f"{of.info_state_size}, {'simultaneous' if of.is_simultaneous else 'turn-based'}"
        )

    common = specs[0]
    for other in {id(each): each for each in specs}.values():
        if sizes(other) != sizes(common):
            raise UnsupportedGameError(
                f"all envs must have the same sizes, but one has {sizes(common)}, and another "
                f"{sizes(other)}"
            )
        common = dataclasses.replace(
            common,
            min_utility=min(common.min_utility, other.min_utility),
            max_utility=max(common.max_utility, other.max_utility),
            low=np.minimum(common.low, other.low),
            high=np.maximum(common.high, other.high),
        )
    return common


class EnvVetter:
    """Describes ready-made envs, and checks each distinct game once."""

    def __init__(self, observation_type: str | None) -> None:
        self._wanted = observation_type
        self._specs: dict[tuple[str, str], spec.Spec] = {}

    def describe(self, env: Any, env_id: int) -> tuple[spec.Spec, str | None]:
        needed = ("reset", "step", "observation_spec", "num_players")
        if missing := [name for name in needed if not hasattr(env, name)]:
            raise UsageError(
                f"env {env_id}, a {type(env).__name__}, is no Environment: it lacks {missing}"
            )
        inner = drivers.find_environment(env)
        game = getattr(inner, "_game", None)
        game_id = _catalog.identity(game) if isinstance(game, pyspiel.Game) else None
        if game_id and drivers.is_plain(env):
            kind = "observation" if env.use_observation else "information_state"
            if (game_id, kind) not in self._specs:
                self._specs[game_id, kind] = spec.of_game(game, kind)
                check_playable(game, self._specs[game_id, kind])
            found = self._specs[game_id, kind]
        else:
            found = spec.of_custom_env(env, inner)
        if self._wanted not in (None, found.observation_type):
            raise UsageError(
                f"observation_type={self._wanted!r}, but env {env_id} was built with "
                f"{found.observation_type!r}; choose it when you build the Environment"
            )
        return found, game_id
