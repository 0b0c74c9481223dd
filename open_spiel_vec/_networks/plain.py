"""Networks of plain layers, which learn by Adam."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks import sparse
from open_spiel_vec._networks.base import (
    Network,
    ScaledNetwork,
    by_seat,
    in_seats_block,
    quiet,
    reward_scale,
    scaled,
    split_head,
)


def require_planes(spec: Spec) -> None:
    if len(spec.info_state_shape) != 3:
        raise UsageError(f"this network needs planes, not a tensor of {spec.info_state_shape}")


class Mlp(Network):
    """A separate actor and critic, each of `depth` hidden layers."""

    reads_lists = True

    def __init__(self, spec: Spec, width: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.num_players = spec.num_players

        def tower(outputs: int) -> nn.Sequential:
            first = sparse.FirstLayer(spec.info_state_size + spec.num_players, width)
            layers = nn.Sequential(first, nn.ReLU())
            for _ in range(depth - 1):
                layers.extend([nn.Linear(width, width), nn.ReLU()])
            return layers.append(quiet(nn.Linear(width, outputs)))

        self.actor, self.critic = tower(spec.num_actions), tower(spec.num_players)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self._inputs(info_state, players)
        return self.actor(inputs), self._values(inputs, players)

    def forward_legal(
        self, info_state: Tensor, players: Tensor, rows: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs = self._inputs(info_state, players)
        last = cast(nn.Linear, self.actor[-1])
        logits = sparse.some_outputs(last, self.actor[:-1](inputs), rows, actions)
        return logits, self._values(inputs, players)

    def _inputs(self, info_state: Tensor, players: Tensor) -> Tensor | sparse.SetInputs:
        return sparse.with_seat(info_state, players, self.num_players)

    def _values(self, inputs: Tensor | sparse.SetInputs, players: Tensor) -> Tensor:
        return by_seat(self.critic(inputs), players)


class ScaledMlp(Mlp, ScaledNetwork):
    def __init__(self, spec: Spec, width: int = 128, depth: int = 2) -> None:
        super().__init__(spec, width, depth)
        quiet(self.value_head, 0)
        # A game that only pays a win shows small counts, whose differences a logarithm would blur.
        self._shows_amounts = reward_scale(spec) > 1 and not sparse.is_bits(spec)

    @property
    def value_head(self) -> nn.Linear:  # type: ignore[override]
        return cast(nn.Linear, self.critic[-1])

    def _inputs(self, info_state: Tensor, players: Tensor) -> Tensor | sparse.SetInputs:
        """Past 1, an input grows by its logarithm. A count of chips would drown out the cards."""
        if self._shows_amounts:
            info_state = info_state.clamp(-1, 1) * (1 + info_state.abs().clamp(min=1).log2())
        return super()._inputs(info_state, players)

    def _values(self, inputs: Tensor | sparse.SetInputs, players: Tensor) -> Tensor:
        return super()._values(inputs, players) * self.unit


class Conv(Network):
    """Each seat has its own first layer, since most board games show all seats the same planes."""

    def __init__(self, spec: Spec, width: int = 32, depth: int = 3) -> None:
        super().__init__()
        require_planes(spec)
        self.shape, self.num_players = spec.info_state_shape, spec.num_players
        planes, cells = self.shape[0], math.prod(self.shape[1:])
        self.trunk = nn.Sequential()
        for inputs in (planes * spec.num_players, *[width] * (depth - 1)):
            self.trunk.extend([scaled(nn.Conv2d(inputs, width, 3, padding=1)), nn.ReLU()])
        # Where the actions are the cells, and perhaps a pass, each cell scores its own.
        by_cell = spec.num_actions - cells in (0, 1)
        self.cell_logits = quiet(nn.Conv2d(width, 1, 1)) if by_cell else None
        self.summary = nn.Sequential(
            nn.Linear(width * (1 if by_cell else cells), 4 * width), nn.ReLU()
        )
        self.head_actions = spec.num_actions - cells * by_cell
        self.head = quiet(nn.Linear(4 * width, self.head_actions + spec.num_players))

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        chosen = in_seats_block(info_state, players, self.num_players)
        planes = chosen.unflatten(1, (-1, *self.shape[1:]))
        features = self.trunk(planes.contiguous(memory_format=torch.channels_last))
        pooled = features.flatten(1) if self.cell_logits is None else features.mean(dim=(2, 3))
        logits, values = split_head(self.head(self.summary(pooled)), self.head_actions, players)
        if self.cell_logits is not None:
            logits = torch.cat([self.cell_logits(features).flatten(1), logits], dim=1)
        return logits, values
