"""The class that every network derives from, and the reading of its outputs."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from open_spiel_vec import Spec

ILLEGAL_LOG_PROBABILITY = -1e9  # Finite, so that 0 * log 0 is 0.


class Network(nn.Module):
    """A torch module that both algorithms can train. docs/own-network.md is the manual.

    A subclass is built as `Subclass(spec, **network_options)`, from the game's `Spec`.
    """

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        """Judges a batch of decisions. Unpacking and masking are done for it.

        Args:
            info_state: float32 [B, D], each mover's tensor.
            players: int64 [B], each mover's seat.

        Returns:
            Logits [B, A], and each seat's value [B, P] as a share of the game's largest utility.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(info_state, players)")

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


def quiet(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """An output layer that starts near zero, so that the first policy is near uniform."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.01)
    return layer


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
    return torch.where(legal_mask, logs, ILLEGAL_LOG_PROBABILITY)


def reward_scale(spec: Spec) -> float:
    """What a value of 1 stands for."""
    largest = max(abs(spec.min_utility), abs(spec.max_utility))
    return largest if 0 < largest < math.inf else 1.0
