"""Self-play on tic-tac-toe with TorchRL's collector and PPO loss. One network plays both seats."""

import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value.functional import generalized_advantage_estimate

from open_spiel_vec import selfplay
from open_spiel_vec.adapters.torchrl import TorchRLEnv

GAME, FRAMES = "tic_tac_toe", 150 * 1024
torch.manual_seed(0)
env = TorchRLEnv(GAME, num_envs=128, seed=0)


class Network(nn.Module):
    """Both seats see the same board, so each has outputs of its own."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(27, 128), nn.ReLU(), nn.Linear(128, 2 * size))

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        return self.layers(views).unflatten(-1, (2, -1)).diagonal(dim1=-3, dim2=-2).mT


def agents(name: str) -> tuple[str, str]:
    return "agents", name


policy = Network(9)
actor = ProbabilisticActor(
    TensorDictModule(policy, [agents("observation")], [agents("logits")]),
    in_keys={"logits": agents("logits"), "mask": agents("action_mask")},
    out_keys=[agents("action")],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = TensorDictModule(Network(1), [agents("observation")], [agents("value")])
# A high entropy keeps mistakes in play, so that it learns to punish them.
ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.2, reduction="none")
ppo.set_keys(action=agents("action"), value=agents("value"))
optimizer = torch.optim.Adam(ppo.parameters(), 1e-2)

collector = Collector(env, actor, frames_per_batch=1024, total_frames=FRAMES)
for data in collector:
    with torch.no_grad():
        values, after = critic(data)[agents("value")], critic(data["next"])
        endings = (after[name][..., None].expand_as(values) for name in ("done", "terminated"))
        data["advantage"], data["value_target"] = generalized_advantage_estimate(
            1.0, 0.8, values, after[agents("value")], after[agents("reward")], *endings, time_dim=1
        )
    for _ in range(4):
        losses, acts = ppo(data), data[agents("mask")]
        # Only the seat that acts has a choice to learn from.
        loss = (losses["loss_objective"] + losses["loss_entropy"])[acts].mean()
        optimizer.zero_grad()
        (loss + losses["loss_critic"].mean()).backward()
        optimizer.step()
    collector.update_policy_weights_()
collector.shutdown()


class Learned:
    @torch.no_grad()
    def act(self, decisions: selfplay.Decisions) -> torch.Tensor:
        views = torch.from_numpy(decisions.info_state)[:, None].expand(-1, 2, -1)
        logits = policy(views)[range(len(views)), decisions.players]
        return logits.masked_fill(~torch.from_numpy(decisions.legal_mask), -1e9).argmax(dim=1)


seats = selfplay.evaluate(Learned(), "random", game=GAME)
print("mean return against random play:", sum(seat.mean_return.mean for seat in seats) / 2)
