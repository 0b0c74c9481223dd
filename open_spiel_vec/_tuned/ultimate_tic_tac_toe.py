"""Ultimate tic-tac-toe. An action is a small board, or a cell of one.

The tensor is flat: three planes of nine boards, the mover, the board to play in, and "any board".
"""

import numpy as np
import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.patterns import Board
from open_spiel_vec._networks.symmetries import SQUARE, Symmetries, places, turned
from open_spiel_vec._tuned.tuning import Tuning

_CELLS, _GRID = places((3, 9, 9)), places((3, 3))
_FIRST_BOARD = _CELLS.size + 1
_LINES = [*_GRID, *_GRID.T, _GRID.diagonal(), _GRID[::-1].diagonal()]


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    turns = turned(SQUARE, _GRID.shape)
    views = np.tile(np.arange(spec.info_state_size), (len(turns), 1))
    for view, turn in zip(views, turns, strict=True):
        view[: _CELLS.size] = _CELLS[:, turn][:, :, turn].ravel()
        view[_FIRST_BOARD:-1] = _FIRST_BOARD + turn
    return Symmetries(views, turns)


def _view_swap(game: pyspiel.Game, spec: Spec) -> Symmetries:
    views = np.arange(spec.info_state_size)
    views[: _CELLS.size] = _CELLS[[0, 2, 1]].ravel()
    return Symmetries(views, np.arange(spec.num_actions))


# The tensor does not mark the boards that are won, but their lines show it.
_BOARD = Board(
    cells=81,
    planes=3,
    windows=[(board, _CELLS[0, board, line].tolist()) for board in range(9) for line in _LINES],
)
TUNING = Tuning(
    ("ultimate_tic_tac_toe",), symmetries=_symmetries, view_swap=_view_swap, board=_BOARD
)
