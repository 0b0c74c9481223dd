"""Explains the part of a target that the next roll or draw made, so the values need not."""

import torch
from torch import Tensor, nn

from open_spiel_vec._networks.base import of_seat, quiet

_HIDDEN, _MOST_OUTCOMES = 32, 64


class Luck(nn.Module):
    """What an outcome adds to a position's scores. Its mean over the outcomes is zero, so any
    multiple of it can come off the targets without shifting them."""

    def __init__(self, width: int, heads: int, scores: int, outcomes: int) -> None:
        super().__init__()
        self._outcomes = min(outcomes, _MOST_OUTCOMES)
        self.hidden = nn.Linear(width, heads * _HIDDEN)
        self.output = quiet(nn.Linear(_HIDDEN, scores * self._outcomes), 0)

    def forward(self, units: Tensor, viewers: Tensor, draws: Tensor) -> Tensor:
        """`draws` [B, 2] says which of how many equally likely outcomes came."""
        drawn, count = draws.split(1, dim=1)
        places = torch.arange(self._outcomes, device=draws.device)
        surprise = (places == drawn).to(units) - (places < count) / count
        each = self.output(of_seat(self.hidden(units), viewers, _HIDDEN).relu())
        return (each.unflatten(1, (-1, self._outcomes)) * surprise[:, None]).sum(dim=2)
