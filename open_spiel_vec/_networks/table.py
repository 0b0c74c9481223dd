"""A "network" for a game so small that each position can have outputs of its own."""

from typing import Any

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


def _rows(listed: Tensor, keys: Tensor) -> Tensor:
    """Where each key is listed, or else the row after the last."""
    rows = torch.searchsorted(listed, keys).clamp(max=len(listed) - 1)
    return rows.where(listed[rows] == keys, len(listed))


class Table(Network):
    """The row after the last position's is for views in which nobody decides.

    An entry adds up no inputs, so `gain` lets it move as fast as a network's output does at the
    same learning rate.
    """

    merges_alike = False
    """Positions that are alike then all use the row of the first of them."""
    factors: Tensor
    keys: Tensor
    firsts: Tensor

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
        if self.merges_alike:
            self.register_buffer("firsts", torch.arange(len(self.outputs)))
            if not self.outputs.is_meta:  # There only its size is wanted.
                self._merge(game, f"{spec.observation_type}_tensor")

    def _merge(self, game: pyspiel.Game, tensor: str) -> None:
        classes = likeness.classes_of(game, lambda x: (x.current_player(), *getattr(x, tensor)()))
        positions, firsts = torch.tensor(list(classes)), dict[int, int]()
        rows = _rows(self.keys, _keys(positions[:, 1:], positions[:, 0].long(), self.factors))
        pairs = zip(rows.tolist(), classes.values(), strict=True)
        self.firsts[rows] = torch.tensor([firsts.setdefault(kind, row) for row, kind in pairs])

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        """A variant of the game lists other positions. Those that both have keep their rows."""
        own = {name: x.cpu() for name, x in self.state_dict(prefix=prefix).items()}
        state |= {name: state[name].cpu() for name in own.keys() & state.keys()}
        keys, outputs, firsts = (f"{prefix}{name}" for name in ("keys", "outputs", "firsts"))
        is_alike = all(x in state and state[x].shape[1:] == own[x].shape[1:] for x in own)
        is_alike = is_alike and state[f"{prefix}factors"].equal(own[f"{prefix}factors"])
        if is_alike and not all(state[x].equal(own[x]) for x in own.keys() & {keys, firsts}):
            rows = _rows(state[keys], own[keys])
            rows = torch.cat([rows, torch.tensor([len(state[keys])])])
            state |= own | {outputs: state[outputs][state[firsts][rows] if firsts in own else rows]}
        super()._load_from_state_dict(state, prefix, *others)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        rows = _rows(self.keys, _keys(info_state, players, self.factors))
        rows = self.firsts.index_select(0, rows) if self.merges_alike else rows
        outputs = self.outputs.index_select(0, rows)
        logits, values = split_head(outputs * self.gain, self.num_actions, players)
        return logits, values * _VALUE_GAIN


class SymmetricTable(Table):
    merges_alike = True
