"""AlphaZero's settings."""

import dataclasses

from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._settings import setting


@dataclasses.dataclass
class Settings(_settings.Settings):
    network: str = "resnet"
    learning_rate: float = 0.003
    simulations: int = setting(16, "The search's simulations for each move.", 1)
    considered_moves: int = setting(16, "The most moves among which the simulations are shared.", 1)
    random_moves: int = setting(20, "An episode opens with up to this many random moves.")
    random_share: float = setting(0.02, "The share of the later moves that are random.", high=1)
    td_lambda: float = setting(0.8, "How far a value's target looks ahead.", high=1)
    replay_steps: int = setting(1_000_000, "The most positions that the memory holds.", 1)
    replay_share: float = setting(1 / 3, "The latest share of a run that the memory holds.", high=1)
    reuse: float = setting(4.0, "How often each position is learnt from, on average.")
    minibatch_size: int = setting(1024, "The positions in one gradient step.", 1)
