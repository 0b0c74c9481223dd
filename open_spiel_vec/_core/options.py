"""The keywords of `make`, checked."""

import dataclasses
import enum
import math
import multiprocessing
import typing
from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from open_spiel_vec._system.arguments import flag, integer, seconds
from open_spiel_vec.errors import UsageError

Players = Literal["current", "all"]
TensorKind = Literal["observation", "information_state"]
Autoreset = Literal["same_step", "next_step", "disabled"]
EngineName = Literal["python", "bridge", "kernel"]
EngineChoice = Literal["auto", EngineName]
BackendName = Literal["inline", "thread", "process", "ray"]
BackendChoice = Literal["auto", BackendName]
StartMethod = Literal["spawn", "forkserver", "fork"]
Seed = int | Sequence[int | None] | None

_CHOICES: dict[str, tuple[str | None, ...]] = {
    "players": (None, *typing.get_args(Players)),
    "observation_type": (None, *typing.get_args(TensorKind)),
    "autoreset": typing.get_args(Autoreset),
    "engine": typing.get_args(EngineChoice),
    "backend": typing.get_args(BackendChoice),
}


@dataclasses.dataclass
class Options:
    seed: int | None = None
    first_env_id: int = 0
    players: Players | None = None
    observation_type: TensorKind | None = None
    autoreset: Autoreset = "same_step"
    max_episode_steps: int | None = None
    copy: bool = True
    packed: bool = False
    record: bool = False
    engine: EngineChoice = "auto"
    backend: BackendChoice = "auto"
    num_workers: int | None = None
    start_method: StartMethod | None = None
    step_timeout: float | None = None
    max_restarts: int = 0
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    def __post_init__(self) -> None:
        if isinstance(kind := self.observation_type, enum.Enum):  # OpenSpiel's own.
            self.observation_type = typing.cast(TensorKind, kind.name.lower())
        start_methods = (None, *multiprocessing.get_all_start_methods())
        for name, choices in {**_CHOICES, "start_method": start_methods}.items():
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in choices:
                raise UsageError(f"{name} must be one of {choices}, not {value!r}")
        for name in ("copy", "packed", "record"):
            setattr(self, name, flag(name, getattr(self, name)))
        for name, minimum in (("seed", 0), ("max_episode_steps", 1), ("num_workers", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, integer(name, getattr(self, name), minimum))
        self.max_restarts = integer("max_restarts", self.max_restarts, 0)
        self.first_env_id = integer("first_env_id", self.first_env_id, 0)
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
