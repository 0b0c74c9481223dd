"""Breakthrough. An action is a row, a column, a colour, a direction and whether it captures."""

import numpy as np
import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import MIRROR, Symmetries, places, turned
from open_spiel_vec._tuned.tuning import Tuning


def _moves(spec: Spec) -> np.ndarray:
    return places((*spec.info_state_shape[1:], 2, 3, 2))


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    actions = np.stack([_moves(spec).ravel(), _moves(spec)[:, ::-1, :, ::-1].ravel()])
    return Symmetries(turned(MIRROR, spec.info_state_shape), actions)


def _colour_swap(game: pyspiel.Game, spec: Spec) -> Symmetries:
    views = places(spec.info_state_shape)[[1, 0, 2], ::-1]
    return Symmetries(views.ravel(), _moves(spec)[::-1, :, ::-1].ravel())


TUNING = Tuning(("breakthrough",), symmetries=_symmetries, colour_swap=_colour_swap)
