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
from open_spiel_vec._networks.sparse import SetInputs, distinct, is_bits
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
    greedy = False
    """Its run plays its likeliest moves, so a `search.Bot` does too."""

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
        # Only with secrets is a call sure to have enough rows for lists and merging to pay.
        self.wants_packed = games.has_secrets(game) and is_bits(spec)
        self._knows_every_seat, is_team = values_every_seat, traits.is_cooperative(game)
        self._are_partners = torch.full((spec.num_players,) * 2, is_team, device=self._device)
        for side in map(torch.tensor, traits.sides(game)):
            self._are_partners[side[:, None], side] = True
        self.values_every_seat = values_every_seat or is_team or game.utility_sum() is not None
        """The search reads it. Nothing is guessed of how other seats fare with the mover."""

    @torch.inference_mode()
    def __call__(self, leaves: Leaves) -> tuple[Tensor, ...]:
        spec, views, seats = self._spec, leaves.info_state, leaves.current_player
        places = rows = np.arange(len(views))
        views = views[rows, seats] if views.ndim == 3 else views
        is_packed = views.dtype == np.uint8
        sizes = spec.packed_size, -(-spec.num_actions // 8)
        if (views.shape[1], leaves.legal_mask.shape[-1]) != (
            sizes if is_packed else (spec.info_state_size, spec.num_actions)
        ):
            raise UsageError(f"these leaves are not of the game that this run plays, {self._game}")
        memory = leaves.memory
        if memory is None or not self.memory_size:
            memory = np.zeros((len(rows), self.memory_size), np.float32)
        if is_packed and self.wants_packed:  # A seat often sees the same in many worlds.
            rows, places = distinct(seats, views, memory)
        rows = rounded_up(rows)
        past = [self._sent(memory[rows])] if self.memory_size else []
        movers, inputs = self._sent(seats[rows]).long(), self._inputs(views[rows], seats[rows])
        logits, values, *kept = self._network(inputs, movers, *past)
        values = values.float() * reward_scale(spec)
        values = values if self._knows_every_seat else self._from_movers(values, movers)
        return tuple(each.index_select(0, self._sent(places)) for each in (logits, values, *kept))

    def _sent(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _inputs(self, views: np.ndarray, seats: np.ndarray) -> Tensor | SetInputs:
        """Rows cross to a device packed. On the CPU, NumPy unpacks several times as fast."""
        if views.dtype != np.uint8:
            return self._sent(views)
        if self._device.type != "cpu":
            return self._spec.unpack(self._sent(views))
        tries_lists = self.wants_packed and self._network.reads_lists
        lists = SetInputs.of(views, seats, self._spec) if tries_lists else None
        return lists or self._sent(self._spec.unpack(views))

    def _from_movers(self, values: Tensor, seats: Tensor) -> Tensor:
        """Partners fare as the mover does. The others share what is left of a fixed sum."""
        own, is_partner = of_movers(values, seats)[:, None], self._are_partners[seats]
        if (total := self._game.utility_sum()) is None:
            return own * is_partner
        partners, rivals = (x.sum(dim=1, keepdim=True) for x in (is_partner, ~is_partner))
        return own.where(is_partner, (total - own * partners) / rivals)
