"""What a small game allows, because it keeps repeating a few positions."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec._networks.base import Network
from open_spiel_vec._networks.sparse import distinct
from open_spiel_vec.selfplay._algorithm import outputs
from open_spiel_vec.selfplay._optimizer import Adam
from open_spiel_vec.selfplay._ppo.positions import Positions

_MOST_POSITIONS = 4096
_MOST_VALUES = 2**21  # In the views and masks of all positions.
_FITTING_STEPS = 600


class AveragePolicy:
    """Each position's action probabilities, summed over its visits. It gives up on a large game.

    In poker this average nears the equilibrium even while the latest policy circles it.
    """

    def __init__(self, table: dict[str, Tensor] | None = None) -> None:
        self.table = table or {}

    @property
    def is_open(self) -> bool:
        return "too_large" not in self.table

    def add(self, network: Network, positions: Positions, visits: np.ndarray) -> None:
        policy = positions.by_action(positions.outputs(network)[0]).exp().cpu()
        columns = {name: getattr(positions, name).cpu() for name in ("views", "seats", "masks")}
        self.merge(columns | {"totals": torch.from_numpy(visits)[:, None] * policy})

    def merge(self, other: dict[str, Tensor]) -> None:
        if "too_large" in self.table | other:
            self.table = {"too_large": torch.ones(1)}
        elif other:
            both = {name: torch.cat([x, self.table.get(name, x[:0])]) for name, x in other.items()}
            inputs = (both[name].numpy() for name in ("seats", "views", "masks"))
            rows, places = map(torch.from_numpy, distinct(*inputs))
            size = both["views"].shape[1] + both["masks"].shape[1]
            self.table = {name: column[rows] for name, column in both.items()}
            self.table["totals"].zero_().index_add_(0, places, both["totals"])
            if len(rows) > min(_MOST_POSITIONS, _MOST_VALUES // size):
                self.table = {"too_large": torch.ones(1)}

    def teach(
        self, network: Network, rate: float, seconds: float, pulse: Callable[[], None]
    ) -> None:
        """Fits the network to the average, in fewer steps if that would take over `seconds`."""
        device = next(network.parameters()).device
        table = {name: column.to(device) for name, column in self.table.items()}
        visits = table["totals"].sum(dim=1, keepdim=True)
        # The root keeps rare positions in the fit, since a best response will seek them out.
        targets = table["totals"] / visits.sqrt() / visits.sqrt().sum()
        optimizer = Adam(network.parameters(), eps=1e-8)
        started = time.perf_counter()
        for step in range(_FITTING_STEPS):
            progress = max(step / _FITTING_STEPS, (time.perf_counter() - started) / seconds)
            if progress >= 1:
                break
            pulse()
            network.zero_grad()
            log_policy = outputs(network, table["views"], table["seats"], table["masks"])[0]
            (-targets * log_policy).sum().backward()
            optimizer.step(rate * (1 - progress))
