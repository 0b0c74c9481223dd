"""Lookahead's settings."""

import dataclasses

from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._schedule import Schedule
from open_spiel_vec.selfplay._settings import setting

_COOLS_AFTER = 2e6  # A high rate learns the rough values soonest, and blurs the fine ones.


@dataclasses.dataclass
class Settings(_settings.Settings):
    network: str = "incremental"
    batch_steps: int = 32768
    learning_rate: float = 4e-3
    gamma: float = setting(1.0, "The discount of later rewards.", 0.01, 1)
    simulations: int = setting(1, "The positions to expand for a move. 0 looks one move ahead.")
    widen_every: int = setting(
        0, "The moves looked at start at one, and double after so many episodes. 0 looks at all."
    )
    random_moves: int = setting(8, "An episode opens with up to this many random moves.")
    explorations: float = setting(2.0, "The later random moves in an episode, on average.")
    noise: float = setting(0.5, "How much worse than the best a chosen move may be, in spreads.")
    td_lambda: float | None = setting(
        None,
        "How far a value's target looks ahead. By default, further in long episodes and early on.",
        high=1,
    )
    freedom_weight: float = setting(
        0.0, "The weight of learning which seat is going to have more legal moves."
    )
    replay_steps: int = setting(500_000, "The most positions that the memory holds.", 1)
    reuse: float | None = setting(
        None, "How often each position is learnt from. By default, more where a move costs more."
    )
    minibatch_size: int = setting(1024, "The positions in one gradient step.", 1)

    def rate_schedule(self) -> Schedule:
        return Schedule(self.learning_rate, 0, fades_after=_COOLS_AFTER)

    def idle(self) -> dict[str, str]:
        return {"num_envs": "lookahead plays one episode on each core"}
