"""A "network" for a game so small that each position can have outputs of its own."""

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks import likeness
from open_spiel_vec._networks.base import Network, split_head
from open_spiel_vec._spiel import traits

_VALUE_GAIN = 0.1  # Values move in smaller steps than logits.


def _keys(views: Tensor, seats: Tensor, factors: Tensor) -> Tensor:
    """A 64-bit hash. Integers keep it the same on every device, and in any order of summing."""
    return ((views * 2**12).long() * factors).sum(dim=1) + seats


class Table(Network):
    """The row after the last position's is for views in which nobody decides.

    An entry adds up no inputs, so `gain` lets it move as fast as a network's output does at the
    same learning rate.
    """

    factors: Tensor
    keys: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, gain: float = 25.0) -> None:
        super().__init__()
        if reason := traits.why_unlisted(game):
            raise UsageError(f"a table needs a small turn-based game, unlike {game}: {reason}")
        states, self.gain, self.num_actions = traits.decision_states(game), gain, spec.num_actions
        views = [getattr(state, f"{spec.observation_type}_tensor")() for state in states]
        seats = [state.current_player() for state in states]
        factors = np.random.default_rng(0).integers(2**63, size=spec.info_state_size)
        with torch.device("cpu"):
            self.register_buffer("factors", torch.tensor(factors))
            keys = _keys(torch.tensor(views), torch.tensor(seats), self.factors).unique()
        self.register_buffer("keys", keys)
        self.outputs = nn.Parameter(torch.zeros(len(keys) + 1, spec.num_players + spec.num_actions))

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        keys = _keys(info_state, players, self.factors)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        outputs = self._look_up(rows.where(self.keys[rows] == keys, len(self.keys)))
        logits, values = split_head(outputs * self.gain, self.num_actions, players)
        return logits, values * _VALUE_GAIN

    def _look_up(self, rows: Tensor) -> Tensor:
        return self.outputs.index_select(0, rows)


class SymmetricTable(Table):
    """Positions that are alike all use the row of the first of them."""

    firsts: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, gain: float = 25.0) -> None:
        super().__init__(spec, game, gain)
        self.register_buffer("firsts", torch.arange(len(self.outputs)))
        if self.outputs.is_meta:  # Only its size is wanted.
            return
        tensor = f"{spec.observation_type}_tensor"
        classes = likeness.classes_of(game, lambda x: (x.current_player(), *getattr(x, tensor)()))
        positions, firsts = torch.tensor(list(classes)), dict[int, int]()
        rows = torch.searchsorted(
            self.keys, _keys(positions[:, 1:], positions[:, 0].long(), self.factors)
        )
        pairs = zip(rows.tolist(), classes.values(), strict=True)
        self.firsts[rows] = torch.tensor([firsts.setdefault(kind, row) for row, kind in pairs])

    def _look_up(self, rows: Tensor) -> Tensor:
        return super()._look_up(self.firsts.index_select(0, rows))
