"""Imitation's settings."""

import dataclasses

from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._settings import setting


@dataclasses.dataclass
class Settings(_settings.Settings):
    network: str = "resnet"
    minibatch_size: int = setting(256, "The positions in one gradient step.", 1)
    held_out: float = setting(0.1, "The share of the recorded games that is not learnt.", high=0.9)

    def idle(self) -> dict[str, str]:
        return dict.fromkeys(("num_envs", "max_episode_steps", "gamma"), "no game is played")
