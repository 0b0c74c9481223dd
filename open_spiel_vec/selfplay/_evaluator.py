"""Builds a run's network, and puts it to work in a search."""

from typing import Any

import pyspiel
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.search import Leaves
from open_spiel_vec.selfplay import _network, _symmetries
from open_spiel_vec.selfplay._resnet import Residual, ResNet
from open_spiel_vec.selfplay._settings import AlphaZeroSettings, AnySettings, reward_scale
from open_spiel_vec.selfplay._table import Table

_PPO_NETWORKS = {"mlp": _network.Mlp, "conv": _network.ConvNet, "residual": Residual}
# With few simulations, values must weigh more if they are to change the policy.
_TRAINING_VALUE_SCALE, _MATCH_VALUE_SCALE = 1.0, 0.1


def unseeded_network(settings: AnySettings, spec: Spec, game: pyspiel.Game) -> nn.Module:
    if isinstance(settings, AlphaZeroSettings):
        swap = _symmetries.colour_swap(game, spec) if settings.swap_colours else None
        return ResNet(spec, settings, swap)
    if settings.network == "table":
        return Table(spec, game)
    sizes = _network.Sizes(spec.info_state_shape, spec.num_players, spec.num_actions)
    return _PPO_NETWORKS[settings.network](sizes, settings.width)


def build_network(settings: AnySettings, spec: Spec, seed: int, game: pyspiel.Game) -> nn.Module:
    with _network.seeded(seed):
        return unseeded_network(settings, spec, game)


def search_options(
    settings: AnySettings, game: pyspiel.Game, spec: Spec, *, for_training: bool
) -> dict[str, Any]:
    """Rescaling would blow a network's small errors up into firm choices. It is kept for games
    with running scores, where the true differences are small beside the largest return."""
    options: dict[str, Any] = {"solve": True}
    if isinstance(settings, AlphaZeroSettings):
        options["discount"] = settings.gamma
    if game.get_type().reward_model == pyspiel.GameType.RewardModel.TERMINAL:
        weight = _TRAINING_VALUE_SCALE if for_training else _MATCH_VALUE_SCALE
        options |= {"rescale_values": False, "value_scale": weight / reward_scale(spec)}
    return options


class Evaluator:
    def __init__(self, game: pyspiel.Game, spec: Spec, network: nn.Module) -> None:
        self._game, self._spec, self._network = game, spec, network
        self._device = next(network.parameters()).device

    @torch.inference_mode()
    def __call__(self, leaves: Leaves) -> tuple[Tensor, Tensor]:
        spec, views = self._spec, torch.from_numpy(leaves.info_state).to(self._device)
        seats = torch.from_numpy(leaves.current_player).to(self._device, torch.int64)
        if views.ndim == 3:
            views = views[torch.arange(len(views)), seats]
        if views.dtype == torch.uint8:
            views = spec.unpack(views)
        if (views.shape[1], leaves.legal_mask.shape[-1]) not in (
            (spec.info_state_size, size) for size in (spec.num_actions, -(-spec.num_actions // 8))
        ):
            raise UsageError(f"these leaves are not of the game that this run plays, {self._game}")
        # torch compiles its CPU kernels for each count of rows, so the count is rounded up.
        count, unit = len(views), 2 ** (len(views) // 32).bit_length()
        rows = torch.arange(count + -count % unit, device=self._device) % count
        logits, values = (each[:count] for each in self._network(views[rows], seats[rows]))
        values = values * reward_scale(spec)
        return logits, values if values.ndim == 2 else self._for_all_seats(values, seats)

    def _for_all_seats(self, own: Tensor, seats: Tensor) -> Tensor:
        """PPO values only the mover. The others share what is left, or else fare as it does."""
        count, total = self._spec.num_players, self._game.utility_sum()
        others = own if total is None or count == 1 else (total - own) / (count - 1)
        return others[:, None].repeat(1, count).scatter_(1, seats[:, None], own[:, None])
