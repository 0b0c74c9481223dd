"""The positions of a batch, and what a small game allows because it keeps repeating a few."""

import functools
import time
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from open_spiel_vec.selfplay._network import log_policy

_MOST_POSITIONS = 4096
_MOST_VALUES = 2**21  # In the views and masks of all positions.
_FITTING_STEPS = 600


@functools.cache
def _factors(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=count)


def distinct(seats: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each distinct input, by a 64-bit hash, and each row's place among those."""
    data = np.concatenate([column.view(np.uint8) for column in columns], axis=1)
    keys, places = np.unique(data @ _factors(data.shape[1]) + seats, return_inverse=True)
    rows = np.empty(len(keys), np.int64)
    rows[places] = np.arange(len(places))
    return rows, places


class Positions(NamedTuple):
    """What a network is asked about."""

    views: Tensor
    seats: Tensor
    masks: Tensor

    def outputs(self, network: nn.Module) -> tuple[Tensor, Tensor]:
        logits, values = network(self.views, self.seats)
        return log_policy(logits, self.masks), values

    def select(self, rows: Tensor) -> "Positions":
        return Positions(*(column.index_select(0, rows) for column in self))


class AveragePolicy:
    """Each position's action probabilities, summed over its visits. It gives up on a large game.

    In poker this average nears the equilibrium even while the latest policy circles it.
    """

    def __init__(self) -> None:
        self.table: dict[str, Tensor] = {}

    @torch.no_grad()
    def add(self, network: nn.Module, positions: Positions, visits: Tensor) -> None:
        if "too_large" in self.table:
            return
        policy = positions.outputs(network)[0].exp()
        both = {
            name: torch.cat([rows.cpu(), self.table.get(name, rows[:0].cpu())])
            for name, rows in {**positions._asdict(), "totals": visits[:, None] * policy}.items()
        }
        inputs = (both[name].numpy() for name in ("seats", "views", "masks"))
        rows, places = map(torch.from_numpy, distinct(*inputs))
        size = positions.views.shape[1] + policy.shape[1]
        if len(rows) > min(_MOST_POSITIONS, _MOST_VALUES // size):
            self.table = {"too_large": torch.ones(1)}
            return
        self.table = {name: column[rows] for name, column in both.items()}
        self.table["totals"].zero_().index_add_(0, places, both["totals"])

    def teach(self, network: nn.Module, rate: float, seconds: float) -> None:
        """Fits the network to the average, in fewer steps if that would take over `seconds`."""
        if "totals" not in self.table:
            return
        device = next(network.parameters()).device
        table = {name: column.to(device) for name, column in self.table.items()}
        visits = table["totals"].sum(dim=1, keepdim=True)
        # The root keeps rare positions in the fit, since a best response will seek them out.
        targets = table["totals"] / visits.sqrt() / visits.sqrt().sum()
        optimizer = torch.optim.Adam(network.parameters())
        started = time.perf_counter()
        for step in range(_FITTING_STEPS):
            progress = max(step / _FITTING_STEPS, (time.perf_counter() - started) / seconds)
            if progress >= 1:
                break
            optimizer.param_groups[0]["lr"] = rate * (1 - progress)
            logits = network(table["views"], table["seats"])[0]
            optimizer.zero_grad()
            (-targets * log_policy(logits, table["masks"])).sum().backward()
            optimizer.step()
