"""Finds and reads the envs that a method or an attribute has moved, for which no Batch comes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from open_spiel.python import rl_environment

from open_spiel_vec import BatchEnv, Spec, UsageError
from open_spiel_vec.adapters._streams import Replayed


class Rows(NamedTuple):
    """The part of a Batch that the adapters read."""

    env_ids: np.ndarray
    info_state: np.ndarray
    legal_mask: np.ndarray
    current_player: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_info_state: np.ndarray

    def sample_actions(self, rng: Replayed) -> np.ndarray:
        counts = self.legal_mask.cumsum(axis=-1)
        chosen = (counts > rng.fractions[..., None] * counts[..., -1:]).argmax(axis=-1)
        return np.where(counts[..., -1] > 0, chosen, -1)


def positions(env: BatchEnv, ids: list[int]) -> list[object]:
    """Values that change when those envs move."""
    try:
        states = env.get_states(ids)
    except UsageError:  # A custom env need not hold a state.
        return [None] * len(ids)
    # The text tells apart start positions, unless it is the default, which holds an address.
    return [(s.history(), str(s) if _has_text(type(s)) else "") for s in states]


def _has_text(kind: type) -> bool:
    return kind.__module__.startswith("pyspiel") or "__str__" in vars(kind)


def time_step(env: BatchEnv, env_id: int) -> rl_environment.TimeStep:
    """The env's own word comes first, since a subclass or wrapper may change what is seen."""
    try:
        return env.env_method("get_time_step", indices=[env_id])[0]
    except AttributeError:
        (state,) = env.get_states([env_id])
        kind = rl_environment.ObservationType[env.spec.observation_type.upper()]
        plain = rl_environment.Environment(state.get_game(), observation_type=kind)
        plain.set_state(state)
        return plain.get_time_step()


def as_rows(
    spec: Spec, ids: np.ndarray, steps: Sequence[rl_environment.TimeStep], earns: np.ndarray
) -> Rows:
    """Rewards count where `earns` is set, or the episode is over."""
    shape, rows = (len(ids), spec.num_players), np.arange(len(ids))
    views = np.array([step.observations["info_state"] for step in steps], np.float32)
    views, masks = views.reshape(*shape, -1), np.zeros((*shape, spec.num_actions), bool)
    players = np.array([step.observations["current_player"] for step in steps], np.int64)
    ended, rewards = np.array([step.last() for step in steps]), np.zeros(shape)
    for row, step in enumerate(steps):
        if (earns[row] or ended[row]) and step.rewards is not None:
            rewards[row] = np.ravel(step.rewards)[: spec.num_players]
        for player in range(0 if ended[row] else spec.num_players):
            masks[row, player, list(step.observations["legal_actions"][player])] = True
    finals = views[ended]
    if not spec.is_simultaneous:
        views, masks = views[rows, players.clip(0)], masks[rows, players.clip(0)]
    return Rows(ids, views, masks, players, rewards, ended, np.zeros_like(ended), finals)
