"""The m,n,k-games, of which tic-tac-toe is one."""

import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import OBLONG, SQUARE, Symmetries, of_cells, of_planes
from open_spiel_vec._tuned.tuning import Tuning


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    _, rows, columns = spec.info_state_shape
    return of_cells(SQUARE if rows == columns else OBLONG, spec)


TUNING = Tuning(
    ("mnk", "tic_tac_toe"),
    symmetries=_symmetries,
    colour_swap=lambda game, spec: of_planes([0, 2, 1], spec),
)
