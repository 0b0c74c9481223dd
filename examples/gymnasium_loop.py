"""Plays connect_four at random against a random opponent, through Gymnasium's own wrapper."""

import numpy as np
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from open_spiel_vec.adapters.gymnasium import GymnasiumVectorEnv

envs = GymnasiumVectorEnv("connect_four", 256, opponent="random", seat="random")
recorded = RecordEpisodeStatistics(envs, buffer_length=2000)
rng = np.random.default_rng(0)
observations, info = recorded.reset(seed=0)
for _ in range(100):
    scores = rng.random(info["action_mask"].shape) + info["action_mask"]
    observations, rewards, terminated, truncated, info = recorded.step(scores.argmax(axis=1))
recorded.close()
print("mean return:", np.mean(recorded.return_queue))
