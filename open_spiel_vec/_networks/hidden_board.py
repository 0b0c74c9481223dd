"""A network for dark hex and phantom tic-tac-toe, which plays alike however the board is turned.

Self-play settles on a few of the lines that turn into each other, and a best response takes the
others. This network cannot tell them apart.
"""

import dataclasses

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.plain import Mlp

_DECIDING_TRIES = 4  # At most three cells of phantom tic-tac-toe lie on one axis.
_MOST_CELLS = 63  # So that float32 holds a key exactly.


def serves(game: pyspiel.Game, spec: Spec) -> bool:
    return bool(
        game.get_type().short_name in ("dark_hex", "phantom_ttt")
        and game.get_parameters()["obstype"] == "reveal-nothing"
        and spec.observation_type == "information_state"
        and 1 < spec.num_actions <= _MOST_CELLS
    )


def _layout(game: pyspiel.Game, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each turn's order of the cells, and where a tensor has each colour's stones and each try."""
    order, tries = np.arange(cells), np.arange(cells**2).reshape(cells, cells)
    if game.get_type().short_name == "dark_hex":
        return np.stack([order, order[::-1]]), np.vstack(
            [9 * order + 3, 9 * order + 5, 9 * cells + tries]
        )
    boards = [np.rot90(order.reshape(3, 3), quarters) for quarters in range(4)]
    turns = np.stack([*boards, *(each.T for each in boards)]).reshape(8, cells)
    return turns, np.vstack([cells + order, 2 * cells + order, 3 * cells + tries])


class HiddenBoard(Mlp):
    """It turns the board so that the player's first tries come first in the order of the cells."""

    keys: Tensor
    views: Tensor
    actions: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128, depth: int = 2) -> None:
        if not serves(game, spec):
            raise UsageError(
                f"the network hidden_board needs the information state of dark_hex or phantom_ttt "
                f"with the default obstype, and cannot play {game}"
            )
        turns, planes = _layout(game, cells := spec.num_actions)
        planes = planes[:-1]  # Nobody moves after the last try.
        super().__init__(dataclasses.replace(spec, info_state_size=planes.size), width, depth)
        back, keys = turns.argsort(axis=1), np.zeros((spec.info_state_size, len(turns)), np.float32)
        for digit, plane in enumerate(planes[2 : 2 + _DECIDING_TRIES][::-1]):
            keys[plane] = back.T * cells**digit
        views = planes[:, turns].swapaxes(0, 1).reshape(len(turns), -1)
        for name, table in {"keys": keys, "views": views, "actions": back.ravel()}.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:

        keys = info_state @ self.keys
        lowest, turns = keys.min(dim=1, keepdim=True)
        turned = info_state.gather(1, self.views.index_select(0, turns[:, 0]))
        logits, values = super().forward(turned, players)
        # Where several turns give the same view, their moves are alike, and get the mean.
        shares = (ties := (keys == lowest).to(logits.dtype)) / ties.sum(dim=1, keepdim=True)
        by_turn = logits.index_select(1, self.actions).unflatten(1, (len(self.views), -1))
        return (by_turn * shares[:, :, None]).sum(dim=1), values
