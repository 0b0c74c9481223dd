"""Magnetic mirror descent (Sokota et al., 2023) as a subclass of PPO, with a network of its own.

python examples/mirror_descent.py
open-spiel-vec train kuhn_poker --import=examples/mirror_descent.py --out=runs/mirror \
    --algorithm=MirrorDescent --network=Shared --temperature=0.03
"""

import dataclasses
import tempfile

import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, selfplay


class Shared(selfplay.Network):
    def __init__(self, spec: Spec, units: int = 64) -> None:
        super().__init__()
        self.sizes = [spec.num_actions, spec.num_players]
        self.body = nn.Sequential(
            nn.Linear(spec.info_state_size, units), nn.ReLU(), nn.Linear(units, sum(self.sizes))
        )

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.body(info_state).split(self.sizes, dim=1)
        return logits, values


class MirrorDescent(selfplay.PPO):
    @dataclasses.dataclass
    class Settings(selfplay.PPO.Settings):
        temperature: float = dataclasses.field(
            default=0.05, metadata={"help": "The pull towards uniform play, at the start."}
        )
        caution: float = dataclasses.field(
            default=0.1, metadata={"help": "The pull towards the policy that played the batch."}
        )

    settings: Settings

    def loss(self, minibatch: selfplay.PPO.Minibatch) -> dict[str, Tensor]:
        ratio = minibatch.log_ratio.exp()
        from_uniform = minibatch.legal_mask.sum(dim=1).log() - minibatch.entropy
        from_last = ratio * minibatch.log_ratio - ratio + 1
        return {
            "policy_loss": -(ratio * minibatch.advantages).mean(),
            "value_term": 0.5 * torch.square(minibatch.values - minibatch.returns).mean(),
            "to_magnet": self.settings.temperature * (1 - self.progress / 2) * from_uniform.mean(),
            "to_last": self.settings.caution * from_last.mean(),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        selfplay.train("kuhn_poker", folder, algorithm=MirrorDescent, network=Shared)
        print("exploitability:", selfplay.exploitability(folder))
