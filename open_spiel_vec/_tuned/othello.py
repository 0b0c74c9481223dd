"""Othello. Its views are from the mover's side, and only four turns keep its first position."""

from open_spiel_vec._networks.symmetries import HALF_TURN, also_transposed, of_cells, of_planes
from open_spiel_vec._tuned.tuning import Tuning

TUNING = Tuning(
    ("othello",),
    symmetries=lambda game, spec: of_cells(also_transposed(HALF_TURN), spec),
    colour_swap=lambda game, spec: of_planes([0, 1, 2], spec),
)
