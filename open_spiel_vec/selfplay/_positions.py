"""What a small game allows, because it keeps repeating the same few positions."""

import time

import torch
from torch import Tensor, nn

from open_spiel_vec.selfplay._network import log_policy

_MOST_POSITIONS = 4096
_MOST_VALUES = 2**21  # In the views and masks of all positions.
_FITTING_STEPS = 600


def distinct(views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
    """One row for each distinct input, and each row's place among those."""
    generator = torch.Generator().manual_seed(0)
    weights = torch.rand(views.shape[1], dtype=torch.float64, generator=generator)
    # Not a matrix product, whose rounding may depend on the row.
    keys, places = torch.unique((views.cpu() * weights).sum(1) + seats.cpu(), return_inverse=True)
    rows = torch.empty(len(keys), dtype=torch.int64).scatter_(0, places, torch.arange(len(views)))
    return rows.to(views.device), places.to(views.device)


class AveragePolicy:
    """Each position's action probabilities, summed over its visits. It gives up on a large game.

    In poker this average nears the equilibrium even while the latest policy circles it.
    """

    def __init__(self) -> None:
        self.table: dict[str, Tensor] = {}

    @torch.no_grad()
    def add(self, network: nn.Module, views: Tensor, seats: Tensor, masks: Tensor) -> None:
        if "too_large" in self.table:
            return
        fresh = {"views": views, "seats": seats, "masks": masks, "totals": masks * 0.0}
        both = {
            name: torch.cat([rows, self.table.get(name, rows[:0]).to(rows.device)])
            for name, rows in fresh.items()
        }
        rows, places = distinct(both["views"], both["seats"])
        if len(rows) > min(_MOST_POSITIONS, _MOST_VALUES // (views.shape[1] + masks.shape[1])):
            self.table = {"too_large": torch.ones(1)}
            return
        table = self.table = {name: column[rows] for name, column in both.items()}
        visits = places[: len(views)].bincount(minlength=len(rows))
        policy = log_policy(network(table["views"], table["seats"])[0], table["masks"]).exp()
        table["totals"] = (visits[:, None] * policy).index_add_(0, places, both["totals"])

    def teach(self, network: nn.Module, seconds: float) -> None:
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
            optimizer.param_groups[0]["lr"] = 2e-3 * (1 - progress)
            logits = network(table["views"], table["seats"])[0]
            optimizer.zero_grad()
            (-targets * log_policy(logits, table["masks"])).sum().backward()
            optimizer.step()
