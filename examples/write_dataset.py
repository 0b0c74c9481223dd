"""Writes random games of connect_four: their moves, their returns, and the view before each move.

python examples/write_dataset.py games.npz
"""

import sys

import numpy as np

import open_spiel_vec as osv

GAMES = 500
histories: list[list[int]] = []
returns, views = [], []
with osv.make("connect_four", num_envs=64, seed=0, packed=True, record=True) as env:
    batch, rng = env.reset(), np.random.default_rng(0)
    unfinished: list[list[np.ndarray]] = [[] for _ in range(len(env))]
    while len(histories) < GAMES:
        for seen, view in zip(unfinished, batch.info_state, strict=True):
            seen.append(view)
        batch = env.step(batch.sample_actions(rng))
        ended = np.flatnonzero(batch.terminated | batch.truncated)
        for row, history in zip(ended, batch.final_histories, strict=True):
            histories.append(history)  # In a game with chance, this holds the outcomes too.
            returns.append(batch.episode_returns[row])
            views += unfinished[row]
            unfinished[row] = []

np.savez(
    sys.argv[1],
    moves=np.concatenate(histories),
    ends=np.cumsum([len(history) for history in histories]),
    returns=returns,
    views=views,  # `env.spec.unpack` turns these into OpenSpiel's tensors.
    layout=env.spec.packed_layout,
)
print("games:", len(histories))
