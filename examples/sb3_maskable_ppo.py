"""Trains MaskablePPO to play second in tic-tac-toe against a random opponent."""

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy

from open_spiel_vec.adapters.sb3 import SB3VecEnv

envs = SB3VecEnv("tic_tac_toe", 64, opponent="random", seat=1)
model = MaskablePPO("MlpPolicy", envs, n_steps=32, batch_size=512, learning_rate=3e-3, seed=0)
model.learn(98_304)
mean_return, _ = evaluate_policy(model, envs, n_eval_episodes=2000)
envs.close()
print("mean return:", mean_return)
