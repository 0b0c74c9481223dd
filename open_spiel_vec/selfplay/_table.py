"""PPO's "network" for a game so small that each position can have outputs of its own."""

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.selfplay import _games

_VALUE_GAIN = 0.1  # Values move in smaller steps than logits.


def _keys(views: Tensor, seats: Tensor, factors: Tensor) -> Tensor:
    """A 64-bit hash. Integers keep it the same on every device, and in any order of summing."""
    return ((views * 2**12).long() * factors).sum(dim=1) + seats


class Table(nn.Module):
    """The row after the last position's is for views in which nobody decides."""

    factors: Tensor
    keys: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game) -> None:
        super().__init__()
        if (states := _games.decision_states(game)) is None:
            raise UsageError(f"network='table' needs a small turn-based game, unlike {game}")
        views = [getattr(state, f"{spec.observation_type}_tensor")() for state in states]
        seats = [state.current_player() for state in states]
        factors = np.random.default_rng(0).integers(2**63, size=spec.info_state_size)
        with torch.device("cpu"):
            self.register_buffer("factors", torch.tensor(factors))
            keys = _keys(torch.tensor(views), torch.tensor(seats), self.factors).unique()
        self.register_buffer("keys", keys)
        self.outputs = nn.Parameter(torch.zeros(len(keys) + 1, 1 + spec.num_actions))

    def forward(self, views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
        keys = _keys(views, seats, self.factors)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        outputs = self.outputs.index_select(0, rows.where(self.keys[rows] == keys, len(self.keys)))
        return outputs[:, 1:], outputs[:, 0] * _VALUE_GAIN
