"""Recorded moves as packed rows, which is all that the learner sees of the files."""

from typing import NamedTuple

import numpy as np

from open_spiel_vec import Spec


def row_type(spec: Spec) -> np.dtype:
    return np.dtype(
        [
            ("view", "u1", (spec.packed_size,)),
            ("mask", "u1", (-(-spec.num_actions // 8),)),
            ("seat", "i4"),
            ("action", "i4"),
            ("to_come", "f4", (spec.num_players,)),  # NaN where a game has no result.
        ]
    )


class Record(NamedTuple):
    """No game has moves in two of the parts."""

    taught: np.ndarray
    for_choosing: np.ndarray
    """They decide which of a run's networks plays."""
    for_reporting: np.ndarray
    """Nothing depends on them, so the figures that they give are fair."""
    steps: int = 0
    """How many moves this update learns from."""
