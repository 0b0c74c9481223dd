"""What PPO's actor hands to its learner."""

from typing import NamedTuple

import numpy as np

from open_spiel_vec.selfplay._ppo.positions import Packed


class Rollout(NamedTuple):
    positions: Packed
    places: np.ndarray
    """Each decision's row in `positions`."""
    columns: dict[str, np.ndarray]
    """What `RolloutBuffer.take` gives, with `actions` and `log_probs`, and for a network
    with memory also `memory` and `is_first`. A `PreparedNetwork` may add `prepared`."""
