"""The positions of a batch, and what a small game allows because it keeps repeating a few."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Spec
from open_spiel_vec._networks.base import Network, of_movers
from open_spiel_vec.selfplay._algorithm import outputs
from open_spiel_vec.selfplay._optimizer import Adam

_MOST_POSITIONS = 4096
_MOST_VALUES = 2**21  # In the views and masks of all positions.
_FITTING_STEPS = 600
_CHUNK = 1024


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

    def outputs(self, network: Network) -> tuple[Tensor, Tensor]:
        """The log policy, and the mover's value."""
        log_policy, values = outputs(network, *self)
        return log_policy, of_movers(values, self.seats)

    @torch.no_grad()
    def log_policy(self, network: Network) -> Tensor:
        chunks = zip(*(column.split(_CHUNK) for column in self), strict=True)
        return torch.cat([outputs(network, *each)[0] for each in chunks])

    def select(self, rows: Tensor) -> "Positions":
        return Positions(*(column.index_select(0, rows) for column in self))


def on_device(
    spec: Spec, device: torch.device, merge: bool, *packed: np.ndarray
) -> tuple[Positions, np.ndarray]:
    """From views, seats and masks, which cross packed. It also gives each row's place."""
    (views, seats, masks), places = packed, np.arange(len(packed[1]))
    if merge:
        rows, places = distinct(seats, views, masks)
        views, seats, masks = views[rows], seats[rows], masks[rows]
    sent = [torch.from_numpy(each).to(device) for each in (views, seats, masks)]
    return Positions(spec.unpack(sent[0]), sent[1].long(), spec.unpack_mask(sent[2])), places


class AveragePolicy:
    """Each position's action probabilities, summed over its visits. It gives up on a large game.

    In poker this average nears the equilibrium even while the latest policy circles it.
    """

    def __init__(self) -> None:
        self.table: dict[str, Tensor] = {}

    def add(self, network: Network, positions: Positions, places: np.ndarray) -> None:
        if "too_large" not in self.table:
            visits = torch.from_numpy(np.bincount(places))[:, None]
            totals = visits * positions.log_policy(network).exp().cpu()
            self.merge(
                {name: x.cpu() for name, x in positions._asdict().items()} | {"totals": totals}
            )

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
