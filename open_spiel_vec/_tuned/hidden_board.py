"""Dark hex and phantom tic-tac-toe, and a network that plays alike however the board is turned.

Self-play settles on a few of the lines that turn into each other, and a best response takes the
others. This network cannot tell them apart.
"""

import dataclasses

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import Network
from open_spiel_vec._networks.plain import Mlp
from open_spiel_vec._networks.symmetries import Symmetries, places
from open_spiel_vec._tuned.tuning import Preset, Tuning, with_network

_DECIDING_TRIES = 4  # At most three cells of phantom tic-tac-toe lie on one axis.
_MOST_CELLS = 63  # So that float32 holds a key exactly.


def _serves(game: pyspiel.Game, spec: Spec) -> bool:
    return bool(
        game.get_type().short_name in TUNING.games
        and game.get_parameters()["obstype"] == "reveal-nothing"
        and spec.observation_type == "information_state"
        and 1 < spec.num_actions <= _MOST_CELLS
    )


def _planes(game: pyspiel.Game, cells: int) -> np.ndarray:
    """Where a tensor has each cell, for each colour's stones, each try, and all else."""
    if game.get_type().short_name == "dark_hex":
        stones, others = np.split(places((cells, 9)).T[[3, 5, 0, 1, 2, 4, 6, 7, 8]], [2])
    else:
        stones, others = np.split(places((3, cells))[[1, 2, 0]], [2])
    return np.vstack([stones, stones.size + others.size + places((cells, cells)), others])


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    order, planes = np.arange(spec.num_actions), _planes(game, spec.num_actions)
    if game.get_type().short_name == "dark_hex":
        turns = np.stack([order, order[::-1]])
    else:
        boards = [np.rot90(order.reshape(3, 3), quarters) for quarters in range(4)]
        turns = np.stack([*boards, *(each.T for each in boards)]).reshape(8, -1)
    views = np.tile(np.arange(spec.info_state_size), (len(turns), 1))
    views[:, planes] = planes[:, turns].swapaxes(0, 1)
    return Symmetries(views, turns)


class HiddenBoard(Mlp):
    """It turns the board so that the player's first tries come first in the order of the cells."""

    reads_lists = False
    forward_legal = Network.forward_legal
    keys: Tensor
    views: Tensor
    actions: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128, depth: int = 2) -> None:
        if not _serves(game, spec):
            raise UsageError(
                f"the network hidden_board needs the information state of dark_hex or phantom_ttt "
                f"with the default obstype, and cannot play {game}"
            )
        (views, turns), cells = _symmetries(game, spec), spec.num_actions
        planes = _planes(game, cells)[: cells + 1]  # Nobody moves after the last try.
        super().__init__(dataclasses.replace(spec, info_state_size=planes.size), width, depth)
        back, keys = turns.argsort(axis=1), np.zeros((spec.info_state_size, len(turns)), np.float32)
        for digit, plane in enumerate(planes[2 : 2 + _DECIDING_TRIES][::-1]):
            keys[plane] = back.T * cells**digit
        views = views[:, planes.ravel()]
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


_NETWORK = with_network("hidden_board", width=128)
TUNING = Tuning(
    ("dark_hex", "phantom_ttt"),
    _serves,
    _symmetries,
    networks={"hidden_board": HiddenBoard},
    presets=(Preset("ppo", "bluffing_large", "bluffing_large", lambda spec: _NETWORK),),
)
