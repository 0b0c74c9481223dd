"""The class that every network derives from, and the reading of its outputs."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError

ILLEGAL_LOG_PROBABILITY = -1e9  # Finite, so that 0 * log 0 is 0.


class Network(nn.Module):
    """A torch module that the algorithms can train. docs/own-network.md is the manual.

    A subclass is built as `Subclass(spec, **network_options)`, from the game's `Spec`.

    Attributes:
        memory_size: If it is above 0, `forward` also takes and returns each mover's memory, as
            float32 [B, memory_size]. That starts each episode as zeros. PPO trains it.
        learns_memory: False if no weight has a part in the new memory. PPO is then faster.
        forecast_size: How many further facts about an episode's ending it forecasts. With any,
            it defines `forecast` in place of `forward`, and `outcome`. AlphaZero trains them.
        forecasts_decide: Its values follow from its forecasts, which lie between -1 and 1 and
            reach those when certain. AlphaZero then trains no values, and seldom searches a
            position that is settled.
        forbids_moves: A search must not play what its logits rule out, even to put off a loss.
    """

    memory_size = 0
    learns_memory = True
    forecast_size = 0
    forecasts_decide = False
    forbids_moves = False
    muon_pace = 1  # How many times as large Muon's steps are as Adam's.
    reads_lists = False  # It may be passed `sparse.SetInputs` in place of `info_state`.
    scales_values = False  # It is a `ScaledNetwork`.

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        """Judges a batch of decisions. Unpacking and masking are done for it.

        Args:
            info_state: float32 [B, D], each mover's tensor.
            players: int64 [B], each mover's seat.

        Returns:
            Logits [B, A], and each seat's value [B, P] as a share of the game's largest utility.
        """
        if self.forecast_size:
            return self.forecast(info_state, players)[:2]
        raise self._missing("forward(info_state, players)")

    def forward_legal(
        self, info_state: Tensor, players: Tensor, rows: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """PPO calls this where few of many actions are legal. Override it to skip the others.

        Args:
            info_state: As in `forward`.
            players: As in `forward`.
            rows: int64 [N], a row for each logit that is wanted.
            actions: int64 [N], its action.

        Returns:
            Those logits [N], and the values [B, P].
        """
        logits, values = self(info_state, players)
        return logits.flatten().index_select(0, actions.add(rows, alpha=logits.shape[1])), values

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        """The hidden layers' matrices that Muon may train. Adam trains all the others."""
        return ()

    def forecast(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As `forward`, and then [B, forecast_size], which mean the same whoever is to move."""
        raise self._missing("forecast(info_state, players)")

    def outcome(self, info_state: Tensor) -> Tensor:
        """What the forecasts should have been, for episodes that end with these views of seat 0."""
        raise self._missing("outcome(info_state)")

    def forecast_loss(self, forecasts: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Named scalars, each a mean over the rows."""
        return {"forecast_term": nn.functional.mse_loss(forecasts, targets)}

    def forecast_orders(self, views: np.ndarray, actions: np.ndarray) -> np.ndarray | None:
        """How the forecasts turn with the board. With None, training does not turn it.

        Args:
            views: [K, D], where each entry of the tensor comes from in each of K turns.
            actions: [K, A], the same for the actions.

        Returns:
            The same for the forecasts, [K, forecast_size].
        """
        return None

    def _missing(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} must define {method}")


class ScaledNetwork(Network):
    """Its values are in a unit that PPO keeps at the size of the returns, as in PopArt.

    Where the largest utility is rare, a plain critic's steps are larger than all it has to learn.
    """

    scales_values = True
    unit: Tensor
    value_head: nn.Module

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("unit", torch.ones(()))

    @torch.no_grad()
    def change_unit(self, unit: float) -> None:
        """The values stay as they are."""
        for each in self.value_head.parameters():
            each.mul_(self.unit / unit)
        self.unit.fill_(unit)


class PreparedNetwork(Network):
    """Its first work needs no weights, so PPO keeps that from playing until learning."""

    def prepare(self, info_state: Tensor, players: Tensor, *past: Tensor) -> Tensor:
        """float32 [B, F]."""
        raise NotImplementedError

    def judge(self, prepared: Tensor, players: Tensor) -> tuple[Tensor, ...]:
        """What `forward` returns."""
        raise NotImplementedError

    def forward(self, info_state: Tensor, players: Tensor, *past: Tensor) -> Any:
        return self.judge(self.prepare(info_state, players, *past), players)


def judged(
    network: Network, views: Tensor, seats: Tensor, memory: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Logits, values and the new memory, of any network. By default it remembers nothing yet."""
    memory = views.new_zeros(views.shape[0], network.memory_size) if memory is None else memory
    if network.memory_size:
        return network(views, seats, memory)  # type: ignore[no-any-return]
    logits, values = network(views, seats)
    return logits, values, memory


def refuse_memory(network: Network, user: str) -> None:
    if network.memory_size:
        name = f"{type(network).__name__}, with memory_size={network.memory_size}"
        raise UsageError(f"{user} cannot serve a network that has memory, such as {name}")


def at_least_two(network: Network, *inputs: Tensor) -> tuple[Tensor, ...]:
    """Batch norm refuses to train on a single row, so that one is repeated."""
    is_alone = network.training and len(inputs[0]) == 1
    return tuple(torch.cat([x, x]) for x in inputs) if is_alone else inputs


def rounded_up(rows: np.ndarray, parts: int = 1) -> np.ndarray:
    """With the first few again, since torch compiles its CPU kernels for each count of rows."""
    unit = parts << (len(rows) // parts // 32).bit_length()
    return np.resize(rows, len(rows) + -len(rows) % unit)


def hidden_matrices(network: Network) -> list[nn.Parameter]:
    return [x for name, x in network.named_parameters() if x.ndim > 1 and "head" not in name]


def scaled(layer: nn.Linear | nn.Conv2d, gain: float = 1.0) -> nn.Module:
    """A layer that, with a gain of 1, keeps the size of its inputs through a ReLU."""
    with torch.no_grad():
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu").mul_(gain)
    return layer


def quiet(layer: nn.Linear | nn.Conv2d, gain: float = 0.01) -> nn.Module:
    """An output layer that starts near zero, so that the first policy is near uniform."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(gain)
    return layer


def in_seats_block(info_state: Tensor, players: Tensor, count: int) -> Tensor:
    """[B, count * D], with zeros outside the mover's block: so each seat has its own weights."""
    is_seat = nn.functional.one_hot(players, count).to(info_state.dtype)
    return (is_seat[:, :, None] * info_state[:, None]).flatten(1)


def of_seat(units: Tensor, seats: Tensor, size: int) -> Tensor:
    """Each row's own block of so many units, or the only block."""
    if units.shape[1] == size:
        return units
    return units.gather(1, seats[:, None] * size + torch.arange(size, device=seats.device))


def by_seat(from_mover: Tensor, players: Tensor) -> Tensor:
    """Reorders values whose first is the mover's, so that what one seat learns serves all."""
    count = from_mover.shape[1]
    places = (torch.arange(count, device=players.device) - players[:, None]) % count
    return from_mover.gather(1, places)


def of_movers(values: Tensor, players: Tensor) -> Tensor:
    return values.gather(1, players[:, None])[:, 0]


def split_head(outputs: Tensor, actions: int, players: Tensor) -> tuple[Tensor, Tensor]:
    """From a layer that gives the mover's value, the logits, and then the other seats' values."""
    own, logits, others = outputs.split([1, actions, outputs.shape[1] - actions - 1], dim=1)
    return logits, by_seat(torch.cat([own, others], dim=1), players)


def log_policy(logits: Tensor, legal_mask: Tensor) -> Tensor:
    logs = torch.where(legal_mask, logits, -math.inf).log_softmax(dim=1)
    return logs.clamp(min=ILLEGAL_LOG_PROBABILITY)


def reward_scale(spec: Spec) -> float:
    """What a value of 1 stands for."""
    largest = max(abs(spec.min_utility), abs(spec.max_utility))
    return largest if 0 < largest < math.inf else 1.0
