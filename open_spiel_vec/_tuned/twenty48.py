"""The game 2048."""

import numpy as np
import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import SQUARE, Symmetries, turned
from open_spiel_vec._tuned.tuning import Tuning


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    compass = np.array([[-1, 0, -1], [3, -1, 1], [-1, 2, -1]])  # Up, right, down and left.
    actions = [turn(compass)[[0, 1, 2, 1], [1, 2, 1, 0]] for turn in SQUARE]
    return Symmetries(turned(SQUARE, spec.info_state_shape), np.stack(actions))


def _goal(game: pyspiel.Game) -> float:
    """The last tile ends the game, so whoever plays for points alone learns to avoid it."""
    return float(game.get_parameters()["max_tile"])


TUNING = Tuning(("2048",), symmetries=_symmetries, goal=_goal)
