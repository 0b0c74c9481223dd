"""Muon for hidden layers and Adam for the rest, which learns more from each position than Adam.

torch's own Muon takes no convolutions, and always works in bfloat16, which is slow on most CPUs.
"""

import torch
from torch import Tensor, nn

from open_spiel_vec.selfplay import _network
from open_spiel_vec.selfplay._network import Groups

_MOMENTUM = 0.9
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


class Muon:
    def __init__(self, network: nn.Module, halves: bool = False) -> None:
        self._dtype = torch.bfloat16 if halves else torch.float32
        hidden = [x for name, x in network.named_parameters() if x.ndim > 1 and "head" not in name]
        self._network, self._hidden = network, hidden
        self._velocities = [torch.zeros_like(each) for each in hidden]
        others = [each for each in network.parameters() if not any(each is x for x in hidden)]
        self._adam = _network.Adam(others)

    def minimize(self, loss: Tensor, rate: float) -> None:
        self._network.zero_grad()
        self._adam.minimize(loss, rate)
        with torch.no_grad():
            for weights, velocity in zip(self._hidden, self._velocities, strict=True):
                assert weights.grad is not None
                velocity.mul_(_MOMENTUM).add_(weights.grad)
                ahead = weights.grad.add(velocity, alpha=_MOMENTUM).flatten(1).to(self._dtype)
                size = 0.2 * max(ahead.shape) ** 0.5  # About that of Adam's steps.
                weights.mul_(1 - rate * _WEIGHT_DECAY)
                weights.sub_(_orthogonal(ahead).reshape(weights.shape), alpha=rate * size)

    def state(self) -> Groups:
        velocities = {str(i): each for i, each in enumerate(self._velocities)}
        return {"muon": velocities, **self._adam.state()}

    def restore(self, groups: Groups) -> None:
        self._adam.restore(groups)
        for i, velocity in enumerate(self._velocities):
            velocity.copy_(groups["muon"][str(i)])
