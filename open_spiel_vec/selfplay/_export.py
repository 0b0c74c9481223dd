"""Writes a run's network for programs that have torch alone."""

import io
from pathlib import Path

import torch
from torch import Tensor, nn

from open_spiel_vec.selfplay import _folder, _policy
from open_spiel_vec.selfplay._settings import reward_scale


class _Exported(nn.Module):
    def __init__(self, network: nn.Module, scale: float) -> None:
        super().__init__()
        self.network, self.scale = network, scale

    def forward(
        self, info_state: Tensor, legal_mask: Tensor, players: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits, values = self.network(info_state, players)
        if values.ndim == 2:
            values = values.gather(1, players[:, None])[:, 0]
        return logits.masked_fill(~legal_mask, -torch.inf).softmax(dim=1), values * self.scale


def export(folder: Path, path: Path) -> None:
    policy = _policy.open_run(folder)
    spec, rows = policy.spec, 2  # torch would take a batch of one for a constant.
    example = (
        torch.zeros(rows, spec.info_state_size),
        torch.ones(rows, spec.num_actions, dtype=torch.bool),
        torch.zeros(rows, dtype=torch.int64),
    )
    # torch stores only contiguous weights faithfully.
    network = policy.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    module = _Exported(network, reward_scale(spec)).eval().requires_grad_(False)
    shapes = [{0: torch.export.Dim("rows")}] * len(example)
    program, file = torch.export.export(module, example, dynamic_shapes=shapes), io.BytesIO()
    facts = {"game": policy.run.game, "observation_type": spec.observation_type}
    torch.export.save(program, file, extra_files=facts)
    _folder.write_atomically(path, file.getvalue())
