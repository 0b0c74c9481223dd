"""How a number changes over a run."""

import math
from typing import NamedTuple

from open_spiel_vec._runs.record import Run


class Schedule(NamedTuple):
    """It goes from `start` to `end` at the run's limit, and past some steps it also fades."""

    start: float
    end: float
    power: float = 1
    """Of the run's progress. Above 1, the change comes later."""
    fades_after: float = 0
    """Past so many steps, it is divided by the root of how many times as many were played."""
    most_fading: float = math.inf

    def fading(self, steps: float) -> float:
        if not self.fades_after:
            return 1
        return min(math.sqrt(max(1, steps / self.fades_after)), self.most_fading)

    def at(self, run: Run) -> float:
        share = run.progress**self.power
        return (self.start * (1 - share) + self.end * share) / self.fading(run.steps)
