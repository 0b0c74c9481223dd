"""Muon against the singular value decomposition, and Adam against torch's own."""

import copy

import pytest
from training import torch

from open_spiel_vec import selfplay
from open_spiel_vec.selfplay._optimizer import Optimizer
from open_spiel_vec.selfplay._ranks import Ranks


class Layers(selfplay.Network):
    def __init__(self, shape):
        super().__init__()
        self.hidden, self.head = (torch.nn.Parameter(torch.randn(shape)) for _ in range(2))

    def muon_parameters(self):
        return [self.hidden]


@pytest.mark.parametrize("shape", [(8, 32), (32, 8), (8, 4, 3, 3)])
def test_muon_steps_along_the_momentums_singular_vectors_with_equal_weights(shape):
    torch.manual_seed(0)
    network, rate, velocity = Layers(shape), 0.1, 0
    optimizer, twin = Optimizer(network, 0, 0.9, Ranks("cpu")), copy.deepcopy(network)
    adam = torch.optim.Adam([twin.head], rate, eps=1e-5)
    for _ in range(3):
        gradient, before = torch.randn(shape) * 1e3, network.hidden.detach().clone()
        network.hidden.grad, network.head.grad, twin.head.grad = (
            gradient.clone() for _ in range(3)
        )
        assert optimizer.step(rate).item() == pytest.approx(2**0.5 * gradient.norm().item())
        adam.step()
        velocity = 0.9 * velocity + gradient
        left, _, right = torch.linalg.svd(
            (gradient + 0.9 * velocity).flatten(1), full_matrices=False
        )
        moved = (before * (1 - rate * 0.1) - network.hidden.detach()).flatten(1)
        weights = left.T @ moved @ right.T / (rate * 0.2 * max(moved.shape) ** 0.5)
        torch.testing.assert_close(weights, weights.diag().diag(), atol=1e-3, rtol=0)
        assert weights.diag().min() > 0.65 and weights.diag().max() < 1.25
    torch.testing.assert_close(network.head, twin.head)


def test_torch_picks_adams_kernels_off_the_cpu():
    assert Optimizer(Layers((2, 2)).to("meta"), 0, 0.9, Ranks("cpu"))._adam._fused is None
    assert Optimizer(Layers((2, 2)), 0, 0.9, Ranks("cpu"))._adam._fused
