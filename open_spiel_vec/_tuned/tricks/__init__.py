"""Trick-taking games, whose tensors put one fact elsewhere for each trick, suit and seat."""

from open_spiel_vec._tuned.tricks.network import Tricks
from open_spiel_vec._tuned.tricks.reading import GAMES
from open_spiel_vec._tuned.tuning import Preset, Tuning, with_network

_SETTINGS = with_network(
    "tricks", width=128, learning_rate=8e-3, max_gradient_norm=0.0, num_envs=512, batch_steps=8192
)
TUNING = Tuning(
    tuple(GAMES),
    lambda game, spec: spec.observation_type == GAMES[game.get_type().short_name].tensor,
    networks={"tricks": Tricks},
    presets=(Preset("ppo", "tricks", "large_game", lambda spec: _SETTINGS),),
)
