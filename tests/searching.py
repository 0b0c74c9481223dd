"""Evaluators, positions and exact values for the tests of the search."""

import dataclasses

import numpy as np
import pyspiel

import open_spiel_vec as osv


class Projection:
    """An arbitrary but fixed evaluator, whose rows do not depend on each other."""

    def __init__(self, spec, sharpness=1.0):
        rng = np.random.default_rng(0)
        self.spec, self.sharpness, self.calls = spec, sharpness, []
        self.weights = rng.integers(
            2**20, size=(spec.info_state_size, spec.num_actions + spec.num_players)
        ).astype(float)

    def of_views(self, views):
        # Sums of whole numbers are exact in any order.
        mixed = np.sin(
            np.rint(np.asarray(views, float) * 101) @ self.weights + self.weights[0]
        ).astype(np.float32)
        logits, values = np.split(mixed, [self.spec.num_actions], axis=1)
        if self.spec.num_players == 2:
            values = values[:, :1] * np.float32([1, -1])
        return self.sharpness * logits, 0.5 * values

    def __call__(self, leaves):
        self.calls.append(leaves)
        views = leaves.info_state
        return self.of_views(self.spec.unpack(views) if views.dtype == np.uint8 else views)


def blank(spec):
    """Knows nothing, so that only the game's own rewards can guide a search."""
    return lambda leaves: (
        np.zeros((len(leaves), spec.num_actions), np.float32),
        np.zeros((len(leaves), spec.num_players), np.float32),
    )


def mid_game(game, num_envs, moves, **options):
    env, rng = osv.make(game, num_envs, seed=0, **options), np.random.default_rng(0)
    batch = env.reset()
    for _ in range(moves):
        batch = env.step(batch.sample_actions(rng))
    return env


def standing_at(game, *histories, **options):
    env, states = osv.make(game, len(histories), **options), []
    for history in histories:
        states.append(state := pyspiel.load_game(game).new_initial_state())
        for move in history:
            state.apply_action(state.string_to_action(move) if isinstance(move, str) else move)
    env.reset(states=states)
    return env


def as_lists(result):
    return {name: x.tolist() for name, x in dataclasses.asdict(result).items() if x is not None}


def exact_returns(state):
    """Every seat's final return when each maximises its own."""
    if state.is_terminal():
        return np.array(state.returns())
    if state.is_chance_node():
        return sum(p * exact_returns(state.child(a)) for a, p in state.chance_outcomes())
    options = [exact_returns(state.child(action)) for action in state.legal_actions()]
    return max(options, key=lambda returns: returns[state.current_player()])
