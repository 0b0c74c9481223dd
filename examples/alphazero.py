"""AlphaZero on tic-tac-toe in one file: search, play, and learn what the search found."""

import numpy as np
import pyspiel
import torch
from open_spiel.python.algorithms import minimax
from torch import nn

import open_spiel_vec as osv
from open_spiel_vec import search

GAME, MOVES = "tic_tac_toe", 400
torch.manual_seed(0)
rng = np.random.default_rng(0)
env = osv.make(GAME, num_envs=256, seed=0)
spec = env.spec
network = nn.Sequential(
    *(nn.Linear(spec.info_state_size + spec.num_players, 128), nn.ReLU()),
    *(nn.Linear(128, 128), nn.ReLU()),
    nn.Linear(128, spec.num_actions + spec.num_players),
)
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)


def forward(rows: osv.Batch | search.Leaves) -> tuple[torch.Tensor, torch.Tensor]:
    """Logits, and a value for every seat."""
    seats = np.eye(spec.num_players, dtype=np.float32)[rows.current_player]
    outputs = network(torch.from_numpy(np.hstack([rows.info_state, seats])))
    logits, values = outputs.split([spec.num_actions, spec.num_players], dim=1)
    return logits.masked_fill(~torch.from_numpy(rows.legal_mask), -1e9), values


evaluate = torch.no_grad()(forward)
searcher = search.Searcher(env, evaluate, simulations=16, rescale_values=False, seed=0)
batch, memory = env.reset(), []
for _ in range(MOVES):
    found = searcher.run()
    memory.append((batch, torch.from_numpy(found.policy), torch.from_numpy(found.values)))
    # Some random moves show it positions that good play would never reach.
    is_random = rng.random(len(env)) < 0.25
    batch = env.step(np.where(is_random, batch.sample_actions(rng), found.actions))

    for index in rng.integers(len(memory) // 2, len(memory), size=4):
        rows, policy, returns = memory[index]
        logits, values = forward(rows)
        loss = nn.functional.cross_entropy(logits, policy) + nn.functional.mse_loss(values, returns)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

# OpenSpiel's own solver judges its moves, in positions from random play.
game, bot = pyspiel.load_game(GAME), search.Bot(GAME, evaluate, simulations=4)


def exact_value(state: pyspiel.State, player: int) -> float:
    return minimax.alpha_beta_search(game, state, maximizing_player_id=player)[0]


for _ in range(4):
    batch = env.step(batch.sample_actions(rng))
states = [state for state in env.get_states() if state.move_number() >= 2]
mistakes = [
    exact_value(s.child(bot.step(s)), s.current_player()) < exact_value(s, s.current_player())
    for s in states
]
print("share of mistakes:", np.mean(mistakes))
