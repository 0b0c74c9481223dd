"""Finds out, from a short random play, whether a game's tensor tells a learner its seat."""

import itertools
from typing import Literal

import numpy as np
import pyspiel
from open_spiel.python import rl_environment

import open_spiel_vec as osv

# Trainers store their spaces, so these must keep giving every game the same answer.
_MOVES, _SEED = 300, 0


def are_alike(game: pyspiel.Game | None, env: osv.BatchEnv) -> bool:
    """Whether two seats see the same tensor, and no entry of it says whose turn it is."""
    if game is None:  # Custom envs cannot be tried without using up their deals.
        return True
    kind = rl_environment.ObservationType[env.spec.observation_type.upper()]
    backend: Literal["inline", "auto"] = "inline" if env.backend in ("inline", "thread") else "auto"
    try:
        trial = osv.make(game, seed=_SEED, players="all", observation_type=kind, backend=backend)
    except osv.UnsupportedGameError:  # Only the user's own Environments can play it.
        return True
    with trial:
        pairs = list(itertools.combinations(range(trial.spec.num_players), 2))
        batch, rng, seen, movers = trial.reset(), np.random.default_rng(_SEED), [], []
        for _ in range(_MOVES):
            views = batch.info_state
            pairs = [(a, b) for a, b in pairs if np.array_equal(views[:, a], views[:, b])]
            if not pairs:
                return False
            seen.append(views[:, pairs[0][0]])
            movers.append(batch.current_player)
            batch = trial.step(batch.sample_actions(rng))
    views, mover = np.concatenate(seen), np.concatenate(movers)
    return not all(_tells_apart(views[mover == a], views[mover == b]) for a, b in pairs)


def _tells_apart(ones: np.ndarray, others: np.ndarray) -> bool:
    """Whether some entry has one value in all of `ones`, and another in all of `others`."""
    if not len(ones) or not len(others):
        return False
    is_steady = (ones == ones[0]).all(axis=0) & (others == others[0]).all(axis=0)
    return bool((is_steady & (ones[0] != others[0])).any())
