"""PPO's networks, which map views and seats to logits and values, and what all learners need."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from open_spiel_vec import UsageError
from open_spiel_vec.selfplay._errors import DivergenceError

Groups = dict[str, dict[str, Tensor]]
"""A checkpoint's tensors, by the two parts of their names."""
_LARGEST_LOGIT = 1e6  # Beyond this, float32 can no longer tell probabilities apart.
_ILLEGAL_LOG_PROBABILITY = -1e9  # Finite, so that 0 * log 0 is 0.


class Sizes(NamedTuple):
    info_state_shape: tuple[int, ...]
    num_players: int
    num_actions: int


def quiet(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """An output layer that starts near zero, so that the first policy is near uniform."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.01)
    return layer


class Mlp(nn.Module):
    def __init__(self, sizes: Sizes, width: int) -> None:
        super().__init__()
        self.num_players = sizes.num_players

        def tower(outputs: int) -> nn.Module:
            inputs = math.prod(sizes.info_state_shape) + sizes.num_players
            hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
            return nn.Sequential(*hidden, quiet(nn.Linear(width, outputs)))

        self.actor, self.critic = tower(sizes.num_actions), tower(1)

    def forward(self, views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([views, nn.functional.one_hot(seats, self.num_players)], dim=1)
        return self.actor(inputs), self.critic(inputs).squeeze(1)


class ConvNet(nn.Module):
    """Each seat has its own first layer, since most board games show all seats the same planes."""

    def __init__(self, sizes: Sizes, width: int) -> None:
        super().__init__()
        if len(sizes.info_state_shape) != 3:
            raise UsageError(
                f"network='conv' needs planes, not a tensor of {sizes.info_state_shape}"
            )
        self.sizes = sizes
        planes, cells = sizes.info_state_shape[0], math.prod(sizes.info_state_shape[1:])
        self.trunk = nn.Sequential()
        for inputs in (planes * sizes.num_players, width, width):
            layer = nn.Conv2d(inputs, width, 3, padding=1)
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            self.trunk.extend([layer, nn.ReLU()])
        # Where the actions are the cells, and perhaps a pass, each cell scores its own.
        by_cell = sizes.num_actions - cells in (0, 1)
        self.cell_logits = quiet(nn.Conv2d(width, 1, 1)) if by_cell else None
        self.summary = nn.Sequential(
            nn.Linear(width * (1 if by_cell else cells), 4 * width), nn.ReLU()
        )
        self.head = quiet(nn.Linear(4 * width, 1 + sizes.num_actions - cells * by_cell))

    def forward(self, views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
        shape, count = self.sizes.info_state_shape, self.sizes.num_players
        chosen = nn.functional.one_hot(seats, count)[:, :, None] * views[:, None, :]
        planes = chosen.view(views.shape[0], count * shape[0], *shape[1:])
        features = self.trunk(planes.contiguous(memory_format=torch.channels_last))
        if self.cell_logits is None:
            outputs = self.head(self.summary(features.flatten(1)))
            return outputs[:, 1:], outputs[:, 0]
        outputs = self.head(self.summary(features.mean(dim=(2, 3))))
        return torch.cat([self.cell_logits(features).flatten(1), outputs[:, 1:]], 1), outputs[:, 0]


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """On the CPU, leaving the caller's generators alone: `torch.manual_seed` seeds every GPU."""
    with torch.random.fork_rng([]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        raise UsageError(f"cannot use device {device!r}: {error}") from None


class Adam:
    def __init__(self, parameters: Iterable[Tensor], largest_norm: float | None = None) -> None:
        self._parameters, self._largest_norm = list(parameters), largest_norm
        # `fused=False` would also turn off `foreach`, which torch picks where that is supported.
        on_cpu = self._parameters[0].device.type == "cpu"
        self._adam = torch.optim.Adam(self._parameters, eps=1e-5, fused=on_cpu or None)

    def minimize(self, loss: Tensor, rate: float) -> None:
        self._adam.zero_grad()
        loss.backward()
        if self._largest_norm:
            nn.utils.clip_grad_norm_(self._parameters, self._largest_norm)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def state(self) -> Groups:
        return {f"adam{i}": each for i, each in self._adam.state_dict()["state"].items()}

    def restore(self, groups: Groups) -> None:
        state = {int(name[4:]): each for name, each in groups.items() if name.startswith("adam")}
        self._adam.load_state_dict({**self._adam.state_dict(), "state": state})


def require_sound(logits: Tensor, values: Tensor) -> None:
    if not (logits.abs().max() < _LARGEST_LOGIT and values.isfinite().all()):
        raise DivergenceError("the network's outputs blew up")


def mean_losses(records: list[Tensor]) -> dict[str, float]:
    means = torch.stack(records).mean(dim=0).tolist()
    if not all(map(math.isfinite, means)):
        raise DivergenceError("the loss is not finite")
    return dict(zip(("policy_loss", "value_loss", "entropy"), means, strict=True))


def log_policy(logits: Tensor, legal_mask: Tensor) -> Tensor:
    logs = torch.where(legal_mask, logits, -math.inf).log_softmax(dim=1)
    return torch.where(legal_mask, logs, _ILLEGAL_LOG_PROBABILITY)


def sample(log_policy: Tensor, generator: torch.Generator) -> Tensor:
    """[B, 1]. An action without weight is never picked, however the sums are rounded."""
    weights = log_policy.exp()
    totals = weights.cumsum(dim=1) * (weights > 0)
    drawn = 1 - torch.rand(len(totals), 1, generator=generator, device=totals.device)
    return (totals >= drawn * totals.amax(dim=1, keepdim=True)).max(dim=1, keepdim=True).indices
