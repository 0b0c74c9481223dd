"""What a caller asks of `train`, checked, and what its callback is shown."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from open_spiel_vec import UsageError
from open_spiel_vec._judging import PlayerArgument
from open_spiel_vec._networks.base import Network
from open_spiel_vec._system import arguments
from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._algorithm import Algorithm

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(records: Files | None) -> list[str]:
    if records is None:
        return []
    is_one = isinstance(records, str) or not isinstance(records, Iterable)
    given = [records] if is_one else list(records)  # type: ignore[arg-type]
    if not given or not all(each and isinstance(each, str | os.PathLike) for each in given):
        raise UsageError(f"records must name one or more files or folders, unlike {given!r}")
    return [str(Path(each).expanduser().resolve()) for each in given]  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class Update:
    """What `on_update` gets after each update."""

    steps: int
    """Of the whole run."""
    metrics: dict[str, float | str]
    """This update's row of metrics.csv. Keys that you add become columns."""
    network: Network
    """The one that is being trained, in acting mode."""
    rank: int
    """Every rank calls `on_update`, and rank 0 writes the metrics."""


@dataclasses.dataclass
class Request:
    game: str | None
    folder: Path
    algorithm: str | type[Algorithm] | None
    network: str | type[Network] | None
    network_options: dict[str, object] | None
    preset: str | None
    steps: int | None
    minutes: float | None
    seed: int | None
    resume: bool
    opponent: PlayerArgument
    keep_every: int | None
    on_update: Callable[[Update], object] | None
    tensorboard: bool | None
    device: str
    rank_timeout: float
    show_progress: bool
    settings: dict[str, object]
    init: str | os.PathLike[str] | None = None
    records: Sequence[str] = ()
    starts_if_absent: bool = False
    """A launcher repeats one command after a failure, so `resume` must serve the first start."""

    def __post_init__(self) -> None:
        if self.algorithm == "auto":
            self.algorithm = None
        if not isinstance(self.init, str | os.PathLike | None):
            raise UsageError(f"init must name a run's folder, unlike {self.init!r}")
        if self.init is not None:
            self.init = str(Path(self.init).resolve())
        is_implied = self.resume or self.init or self.records
        if not isinstance(self.game, str) and (self.game or not is_implied):
            raise UsageError(
                f"a new run needs a game string, which its checkpoint can name, not {self.game!r}"
            )
        for name, least in (("steps", 1), ("seed", 0), ("keep_every", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, arguments.integer(name, getattr(self, name), least))
        if self.minutes is not None:
            self.minutes = arguments.seconds("minutes", self.minutes)
        self.rank_timeout = arguments.seconds("rank_timeout", self.rank_timeout)
        if self.minutes == 0 or self.rank_timeout == 0:
            raise UsageError("minutes and rank_timeout must be above zero")
        self.resume = arguments.flag("resume", self.resume)
        if self.tensorboard is not None:
            self.tensorboard = arguments.flag("tensorboard", self.tensorboard)
        if self.on_update is not None and not callable(self.on_update):
            raise UsageError(f"on_update must be a function, not {self.on_update!r}")
        if self.network_options is not None and not isinstance(self.network_options, dict):
            raise UsageError(f"network_options must be a dict, not {self.network_options!r}")
        self.network_options = _settings.as_stored("network_options", self.network_options)

    @property
    def seconds(self) -> float | None:
        return 60 * self.minutes if self.minutes and self.minutes < math.inf else None
