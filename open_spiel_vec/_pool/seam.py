"""For the search: all that it learns of a pool beyond the public API."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec._core.fields import FIELDS, Layout
from open_spiel_vec._core.protocols import Game
from open_spiel_vec._pool import checks
from open_spiel_vec._pool.front import Front
from open_spiel_vec.snapshot import Episode


class Outline(NamedTuple):
    game: Game | None
    """None unless all envs hold the same pyspiel game."""
    layout: Layout
    first_env_id: int

    def empty_rows(self, field: str, count: int) -> np.ndarray:
        """Room for so many of the pool's rows of "info_state" or "legal_mask"."""
        (found,) = (each for each in FIELDS if each.name == field)
        return np.empty(*self.layout._replace(num_envs=count).array_type(found))


def outline(env: Front) -> Outline:
    pool, game = env._pool, None
    first, *others = set(pool.description.game_ids)
    if first is not None and not others:
        game = (pool.games or env.get_attr("game", 0))[0]
    return Outline(game, pool.table.layout, pool.options.first_env_id)


def env_ids(env: Front, given: ArrayLike | None) -> np.ndarray:
    """A new int32 array of those ids, or of all for None. Raises UsageError for a wrong one."""
    return env._pool.all_ids.copy() if given is None else checks.env_ids(given, len(env))


def episodes(env: Front, ids: np.ndarray) -> Sequence[Episode]:
    """Those envs as `snapshot` captures them: `SavedEnvs`, if they are copies in C++."""
    return env._pool.snapshot(ids)._episodes
