"""Muon for the weights that a network names, and Adam for the rest.

torch's own Muon takes no convolutions, and always works in bfloat16, which is slow on most CPUs.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from open_spiel_vec._networks.base import Network
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec.selfplay._ranks import Ranks

_WEIGHT_DECAY = 0.1
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # From Jordan et al., "Muon" (2024).
_ITERATIONS = 4


def _orthogonal(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix


class Adam:
    """Over torch's functional form. Its class costs a second to import, and more for each step."""

    def __init__(self, weights: Iterable[Tensor], eps: float, momentum: float = 0.9) -> None:
        self._weights, self._eps, self._momentum = list(weights), eps, momentum
        self.moments = [
            {
                "step": torch.zeros(()),
                "exp_avg": torch.zeros_like(x),
                "exp_avg_sq": torch.zeros_like(x),
            }
            for x in self._weights
        ]
        # `fused=False` would also turn off `foreach`, which torch picks where that is supported.
        self._fused = all(each.device.type == "cpu" for each in self._weights) or None

    @torch.no_grad()
    def step(self, rate: float) -> None:
        rows = [
            (x, x.grad, own["exp_avg"], own["exp_avg_sq"], own["step"])
            for x, own in zip(self._weights, self.moments, strict=True)
            if x.grad is not None
        ]
        if rows:
            weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
            adam(
                *(weights, gradients, means, squares, [], steps),
                fused=self._fused,
                lr=rate,
                eps=self._eps,
                beta1=self._momentum,
                beta2=0.999,
                weight_decay=0,
                amsgrad=False,
                maximize=False,
            )


class Optimizer:
    muon_dtype = torch.float32

    def __init__(
        self, network: Network, largest_norm: float, momentum: float, ranks: Ranks
    ) -> None:
        self._ranks, self._momentum, self._pace = ranks, momentum, network.muon_pace
        self.weights = [each for each in network.parameters() if each.requires_grad]
        named, self._largest_norm = set(network.muon_parameters()), largest_norm
        self._velocities = {x: torch.zeros_like(x) for x in self.weights if x in named}
        self._adam = Adam((each for each in self.weights if each not in named), 1e-5, momentum)

    def clear(self) -> None:
        for each in self.weights:
            each.grad = None

    @torch.no_grad()
    def step(self, rate: float) -> Tensor:
        """Returns the gradient's norm, before any clipping."""
        norm = nn.utils.get_total_norm([x.grad for x in self.weights if x.grad is not None])
        if self._largest_norm:
            nn.utils.clip_grads_with_norm_(self.weights, self._largest_norm, norm)
        self._adam.step(rate)
        ahead = {}
        for weights, velocity in self._velocities.items():
            if weights.grad is not None:
                velocity.mul_(self._momentum).add_(weights.grad)
                ahead[weights] = weights.grad.add(velocity, alpha=self._momentum).flatten(1)
        matrices = [each.to(self.muon_dtype) for each in ahead.values()]
        for weights, move in zip(ahead, self._ranks.share_work(_orthogonal, matrices), strict=True):
            size = 0.2 * max(move.shape) ** 0.5  # About that of Adam's steps.
            weights.mul_(1 - rate * _WEIGHT_DECAY)
            weights.sub_(move.reshape(weights.shape), alpha=rate * size * self._pace)
        return norm

    def state(self) -> Groups:
        moments = {f"adam{i}": each for i, each in enumerate(self._adam.moments)}
        return moments | {"muon": {str(i): x for i, x in enumerate(self._velocities.values())}}

    def restore(self, groups: Groups) -> None:
        for name, tensors in self.state().items():
            for key, tensor in tensors.items() if name in groups else ():  # Absent before a step.
                tensor.copy_(groups[name][key])
