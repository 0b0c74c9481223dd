"""Puts a network to work in a search."""

from typing import TypedDict

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import (
    Network,
    of_movers,
    refuse_memory,
    reward_scale,
    rounded_up,
)
from open_spiel_vec._networks.sparse import SetInputs
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.search import Leaves

# With few simulations, values must weigh more if they are to change the policy.
TRAINING_VALUE_WEIGHT, MATCH_VALUE_WEIGHT = 1.0, 0.1


class SearchOptions(TypedDict, total=False):
    solve: bool
    discount: float
    rescale_values: bool
    value_scale: float


def search_options(
    game: pyspiel.Game, spec: Spec, network: Network, discount: float, value_weight: float
) -> SearchOptions:
    """Rescaling would blow a network's small errors up into firm choices. It is kept for games
    with running scores, where the true differences are small beside the largest return."""
    options = SearchOptions(solve=not network.forbids_moves, discount=discount)
    if traits.pays_at_end(game):
        options |= {"rescale_values": False, "value_scale": value_weight / reward_scale(spec)}
    return options


class Evaluator:
    def __init__(
        self,
        game: pyspiel.Game,
        spec: Spec,
        network: Network,
        values_every_seat: bool,
        rivalry: float = 0,
    ) -> None:
        if not games.has_secrets(game):
            refuse_memory(network, "a search of a game with no secrets")
        self.memory_size, self.rivalry = network.memory_size, rivalry
        self._game, self._spec, self._network = game, spec, network
        self._device = next(network.parameters()).device
        is_on_cpu = self._device.type == "cpu"
        # Only with secrets is a call sure to have enough rows for lists to pay.
        self._tries_lists = network.reads_lists and is_on_cpu and games.has_secrets(game)
        self._knows_every_seat, is_team = values_every_seat, traits.is_cooperative(game)
        self._are_partners = torch.full((spec.num_players,) * 2, is_team, device=self._device)
        for side in map(torch.tensor, traits.sides(game)):
            self._are_partners[side[:, None], side] = True
        self.values_every_seat = values_every_seat or is_team or game.utility_sum() is not None
        """The search reads it. Nothing is guessed of how other seats fare with the mover."""

    @torch.inference_mode()
    def __call__(self, leaves: Leaves) -> tuple[Tensor, ...]:
        spec, views = self._spec, torch.from_numpy(leaves.info_state).to(self._device)
        seats = torch.from_numpy(leaves.current_player).to(self._device, torch.int64)
        if views.ndim == 3:
            views = views[torch.arange(len(views), device=self._device), seats]
        if views.dtype == torch.uint8:
            views = spec.unpack(views)
        if (views.shape[1], leaves.legal_mask.shape[-1]) not in (
            (spec.info_state_size, size) for size in (spec.num_actions, -(-spec.num_actions // 8))
        ):
            raise UsageError(f"these leaves are not of the game that this run plays, {self._game}")
        rows = torch.from_numpy(rounded_up(np.arange(count := len(views)))).to(self._device)
        lists, seated = None, seats[rows]
        if self._tries_lists:
            packed = np.packbits(views.numpy() != 0, axis=1, bitorder="little")
            lists = SetInputs.of(packed[rows.numpy()], seated.numpy(), spec)
        past = [views.new_zeros(len(rows), self.memory_size)] if self.memory_size else []
        if past and leaves.memory is not None:
            past = [torch.from_numpy(leaves.memory).to(views)[rows]]
        outputs = self._network(lists or views[rows], seated, *past)
        logits, values, *kept = (each[:count] for each in outputs)
        values = values.float() * reward_scale(spec)
        return logits, values if self._knows_every_seat else self._from_movers(values, seats), *kept

    def _from_movers(self, values: Tensor, seats: Tensor) -> Tensor:
        """Partners fare as the mover does. The others share what is left of a fixed sum."""
        own, is_partner = of_movers(values, seats)[:, None], self._are_partners[seats]
        if (total := self._game.utility_sum()) is None:
            return own * is_partner
        partners, rivals = (x.sum(dim=1, keepdim=True) for x in (is_partner, ~is_partner))
        return own.where(is_partner, (total - own * partners) / rivals)
