"""Self-play PPO on Kuhn poker in one file. The same loop serves any game with no step limit."""

import numpy as np
import pyspiel
import torch
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability
from torch import nn

import open_spiel_vec as osv
from open_spiel_vec.selfplay import RolloutBuffer, decisions

GAME, UPDATES = "kuhn_poker", 150
torch.manual_seed(0)
env = osv.make(GAME, num_envs=512, seed=0)
spec = env.spec
inputs = spec.info_state_size + spec.num_players
network = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, spec.num_actions + 1))
optimizer = torch.optim.Adam(network.parameters())
buffer = RolloutBuffer(len(env), spec.num_players)


def forward(
    views: np.ndarray, players: np.ndarray, masks: np.ndarray
) -> tuple[torch.distributions.Categorical, torch.Tensor]:
    seats = np.eye(spec.num_players)[players]
    outputs = network(torch.tensor(np.hstack([views, seats]), dtype=torch.float32))
    logits = outputs[:, 1:].masked_fill(torch.tensor(masks) == 0, -1e9)
    return torch.distributions.Categorical(logits=logits), outputs[:, 0]


batch = env.reset()
for update in range(UPDATES):
    while len(buffer) < 4096:
        turn = decisions(batch)
        with torch.no_grad():
            choices, values = forward(turn.info_state, turn.players, turn.legal_mask)
        actions = choices.sample()
        buffer.add_decisions(
            turn.env_ids,
            turn.players,
            values.numpy(),
            views=turn.info_state,
            masks=turn.legal_mask,
            actions=actions.numpy(),
            log_probs=choices.log_prob(actions).numpy(),
        )
        batch = env.step(turn.as_actions(actions))
        buffer.add_outcomes(batch)

    rollout = buffer.take()
    data = {name: torch.from_numpy(array) for name, array in rollout.items()}
    optimizer.param_groups[0]["lr"] = 3e-3 * (1 - update / UPDATES)
    for _ in range(4):
        choices, values = forward(rollout["views"], rollout["players"], rollout["masks"])
        ratio = (choices.log_prob(data["actions"]) - data["log_probs"]).exp()
        gain = torch.min(ratio * data["advantages"], ratio.clamp(0.8, 1.2) * data["advantages"])
        loss = -gain + 0.5 * (values - data["returns"]) ** 2 - 0.1 * choices.entropy()
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()

table = policy.TabularPolicy(pyspiel.load_game(GAME))
players = np.array([state.current_player() for state in table.states])
learned = forward(table.state_in, players, table.legal_actions_mask)[0].probs
table.action_probability_array[:] = learned.detach().numpy()
print("exploitability:", exploitability.exploitability(table.game, table))
