"""PPO's settings. Its coefficients apply to rewards divided by the game's largest utility."""

import dataclasses

from open_spiel_vec.selfplay import _settings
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

    def growth(self, steps: float) -> float:
        return min(max(1, steps / self.fade_after) ** 0.5, _MOST_GROWTH) if self.fade_after else 1
