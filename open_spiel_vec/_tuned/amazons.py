"""Amazons. An action is a cell: the amazon to move, where it goes, or where it shoots."""

from open_spiel_vec._networks.symmetries import SQUARE, of_cells, of_planes
from open_spiel_vec._tuned.tuning import Tuning

TUNING = Tuning(
    ("amazons",),
    symmetries=lambda game, spec: of_cells(SQUARE, spec),
    view_swap=lambda game, spec: of_planes([0, 2, 1, 3], spec),
)
