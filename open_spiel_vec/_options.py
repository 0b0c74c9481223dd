"""The keywords of `make`, checked."""

import dataclasses
import math
import multiprocessing
import numbers
import operator
from typing import Any

import numpy as np
from open_spiel.python import rl_environment

from open_spiel_vec.errors import UsageError

_CHOICES: dict[str, tuple[str | None, ...]] = {
    "players": (None, "current", "all"),
    "observation_type": (None, "observation", "information_state"),
    "autoreset": ("same_step", "next_step", "disabled"),
    "engine": ("auto", "python", "bridge", "kernel"),
    "backend": ("auto", "inline", "thread", "process", "ray"),
}


def integer(name: str, value: Any, minimum: int) -> int:
    try:
        if not isinstance(value, bool | np.bool_) and operator.index(value) >= minimum:
            return operator.index(value)
    except TypeError:
        pass
    raise UsageError(f"{name} must be an integer of at least {minimum}, not {value!r}")


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise UsageError(f"{name} must be None or a number of seconds, not {value!r}")
    return float(value)


@dataclasses.dataclass
class Options:
    seed: int | None = None
    players: str | None = None
    observation_type: Any = None
    autoreset: str = "same_step"
    max_episode_steps: int | None = None
    copy: bool = True
    engine: str = "auto"
    backend: str = "auto"
    num_workers: int | None = None
    start_method: str | None = None
    step_timeout: float | None = None
    max_restarts: int = 0
    low: Any = None
    high: Any = None
    # Set by AsyncVectorEnv alone: engines keep the TimeSteps that arrays cannot express.
    wants_time_steps: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.observation_type, rl_environment.ObservationType):
            self.observation_type = self.observation_type.name.lower()
        start_methods = (None, *multiprocessing.get_all_start_methods())
        for name, choices in {**_CHOICES, "start_method": start_methods}.items():
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in choices:
                raise UsageError(f"{name} must be one of {choices}, not {value!r}")
        if not isinstance(self.copy, bool | np.bool_):
            raise UsageError(f"copy must be True or False, not {self.copy!r}")
        for name, minimum in (("seed", 0), ("max_episode_steps", 1), ("num_workers", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, integer(name, getattr(self, name), minimum))
        self.max_restarts = integer("max_restarts", self.max_restarts, 0)
        if self.step_timeout is not None:
            self.step_timeout = seconds("step_timeout", self.step_timeout)
            if not self.step_timeout:
                raise UsageError("step_timeout must be above zero; None means no limit")
        if self.is_supervised and self.backend in ("inline", "thread"):
            raise UsageError(
                f"step_timeout and max_restarts need workers that can be killed, which "
                f"backend={self.backend!r} lacks; use backend='process'"
            )

    @property
    def is_supervised(self) -> bool:
        return self.step_timeout is not None or self.max_restarts > 0

    @property
    def step_limit(self) -> int:
        """`max_episode_steps`, or a length that no episode reaches."""
        return int(min(self.max_episode_steps or math.inf, 2**31 - 1))
