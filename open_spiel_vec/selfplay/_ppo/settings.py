"""PPO's settings. Its coefficients apply to rewards divided by the game's largest utility."""

import dataclasses

from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._schedule import Schedule
from open_spiel_vec.selfplay._settings import setting

_MOST_GROWTH = 8


@dataclasses.dataclass
class Settings(_settings.Settings):
    max_gradient_norm: float = 0.5
    epochs: int = setting(4, "How often an update goes through its batch.", 1)
    minibatches: int = setting(4, "The gradient steps in one epoch.", 1)
    merge_positions: bool = setting(
        True, "Equal positions go through the network once. It pays where positions repeat."
    )
    skip_forced: bool = setting(
        False, "A move with no choice is not a decision, so the network never sees it."
    )
    gae_lambda: float = setting(0.95, "How far an advantage looks ahead.", high=1)
    normalize_advantages: bool = setting(False, "Scales each batch's advantages to unit variance.")
    clip: float = setting(0.2, "How far from 1 a probability ratio still earns a gradient.")
    value_weight: float = setting(0.5, "The weight of the value's squared error.")
    entropy_start: float = setting(0.02, "The weight of the entropy bonus at the start.")
    entropy_end: float = setting(0.002, "The weight of the entropy bonus at the limit.")
    barrier: float = setting(0.0, "The weight of a log barrier, which revives dead actions.")
    barrier_end: float | None = setting(None, "Its weight at the limit, if that is to differ.")
    magnet: float = setting(0.0, "The weight of the KL divergence to an earlier copy.")
    magnet_refreshes: int = setting(24, "How often in a run that copy is renewed.", 1)
    magnet_drift: float = setting(
        0.0, "Instead, each update moves that copy this share of the way. 0 is off.", high=1
    )
    natural_gradient: bool = setting(
        False, "Rare positions and actions learn as fast as common ones. It needs merge_positions."
    )
    average_from: float = setting(
        1.0, "From this share of the run on, the saved policy is an average.", high=1
    )
    fade_after: float = setting(
        0.0, "Past this many steps, batches grow while bonus and barrier shrink. 0 is off."
    )
    cool_after: float = setting(
        0.0, "Past this many steps, the rate also falls with their square root. 0 is off."
    )
    first_penalty: float = setting(
        0.0, "At first no step costs more than this, in the game's units. 0 is off."
    )
    rivalry: float = setting(
        0.0, "A seat plays for its reward less this share of its rivals' mean.", high=1
    )

    def rate_schedule(self) -> Schedule:
        return Schedule(self.learning_rate, 0, fades_after=self.cool_after)

    def entropy_schedule(self) -> Schedule:
        return Schedule(self.entropy_start, self.entropy_end, 1, self.fade_after, _MOST_GROWTH)

    def barrier_schedule(self) -> Schedule:
        end = self.barrier if self.barrier_end is None else self.barrier_end
        return self.entropy_schedule()._replace(start=self.barrier, end=end)

    def relief_schedule(self) -> Schedule:
        """The share that is forgiven of any cost beyond `first_penalty`."""
        return Schedule(1, 0, power=2)

    def batch_at(self, steps: float) -> float:
        """Batches grow as the entropy bonus fades."""
        return self.batch_steps * self.entropy_schedule().fading(steps)

    def idle(self) -> dict[str, str]:
        rows = max(self.batch_steps, self.num_envs)
        cases = [
            ("natural_gradient", not self.merge_positions, "it needs merge_positions"),
            ("magnet_refreshes", self.magnet_drift, "the magnet drifts, unless magnet_drift is 0"),
            ("magnet_refreshes", not self.magnet, "magnet is 0"),
            ("magnet_drift", not self.magnet, "magnet is 0"),
            ("clip", self.epochs == self.minibatches == 1, "a batch gets one gradient step"),
            ("minibatches", self.minibatches > rows, f"a batch has only {rows} steps"),
        ]
        return {name: reason for name, is_idle, reason in cases if is_idle}
