"""Steps half of the envs while the model runs on the other half."""

import numpy as np

import open_spiel_vec as osv

with osv.make("chess", num_envs=256, seed=0) as env:
    weights = np.random.default_rng(0).random((env.spec.info_state_size, 8), np.float32)

    def model(batch: osv.Batch) -> np.ndarray:
        """Stands in for a network: the view decides which legal action is played."""
        scores = (batch.info_state @ weights).sum(axis=1).astype(int)
        starts, counts = batch.legal_offsets[:-1], np.diff(batch.legal_offsets)
        return batch.legal_actions[starts + scores % counts]

    for ids in (range(128), range(128, 256)):
        env.send(model(env.reset(ids)), ids)
    steps = 0
    for _ in range(200):
        half = env.recv(128)  # The other 128 keep stepping meanwhile.
        env.send(model(half), half.env_ids)
        steps += len(half)
    print("steps:", steps)
