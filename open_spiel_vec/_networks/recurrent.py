"""A network with memory, and how any such network is run through time."""

import torch
from torch import Tensor, nn

from open_spiel_vec import Spec
from open_spiel_vec._networks.base import Network, at_least_two, by_seat, quiet, scaled


class Recurrent(Network):
    """A GRU. The actor and the critic see the present view's features beside it."""

    def __init__(self, spec: Spec, width: int = 128, depth: int = 1) -> None:
        super().__init__()
        self.num_players, self.memory_size = spec.num_players, width
        self.trunk = nn.Sequential()
        for inputs in (spec.info_state_size + spec.num_players, *[width] * (depth - 1)):
            self.trunk.extend([scaled(nn.Linear(inputs, width)), nn.ReLU()])
        self.cell = nn.GRUCell(width, width)
        with torch.no_grad():  # At first it keeps most of what it holds, so gradients reach far.
            self.cell.bias_hh[width : 2 * width] += 1.5
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), quiet(nn.Linear(width, outputs)))
            for outputs in (spec.num_actions, spec.num_players)
        )

    def forward(  # type: ignore[override]
        self, info_state: Tensor, players: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        is_seat = nn.functional.one_hot(players, self.num_players)
        features = self.trunk(torch.cat([info_state, is_seat], dim=1))
        both = torch.cat([features, memory := self.cell(features, memory)], dim=1)
        return self.actor(both), by_seat(self.critic(both), players), memory


def unrolled(
    network: Network, views: Tensor, seats: Tensor, memory: Tensor, counts: list[int]
) -> list[Tensor]:
    """The outputs for some sequences, which begin with that memory.

    The rows hold every sequence's first step, then every second step, and so on, with the longest
    sequence first. `counts` has the number of rows in each step.
    """
    steps = []
    for count, *inputs in zip(counts, views.split(counts), seats.split(counts), strict=True):
        outputs = network(*at_least_two(network, *inputs, memory[:count]))
        steps.append([each[:count].float() for each in outputs])
        memory = steps[-1][2]
    return [torch.cat(each) for each in zip(*steps, strict=True)]
