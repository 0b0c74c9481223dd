"""What a checkpoint says of its run, besides tensors."""

import dataclasses
import math


@dataclasses.dataclass
class Run:
    game: str
    observation_type: str
    seed: int
    algorithm: str
    """A built-in name, or that of the user's class. So is `network`."""
    preset: str | None
    settings: dict[str, object]
    network: str
    network_options: dict[str, object]
    network_seed: int
    """It is always built with this one, so that its own luck is the same outside its weights."""
    values_every_seat: bool
    """Otherwise only the mover's value was trained."""
    discount: float
    """For each move, in a search with this network."""
    rules: str = ""
    """A digest, for a game whose rules the user may edit."""
    target_steps: int | None = None
    target_seconds: float | None = None
    seconds: float = 0.0
    counters: dict[str, int] = dataclasses.field(default_factory=lambda: {"steps": 0})
    opponent: str | None = "self"
    """Or "past", "random", "mcts" or an absolute folder. None is an engine or an object."""
    keep_every: int | None = None
    records: list[str] = dataclasses.field(default_factory=list)
    """The files and folders of games that it learns from."""
    ranks: int = 1
    """How many saved it."""
    tensorboard: bool = False
    columns: list[str] = dataclasses.field(default_factory=list)
    """Those that it has added to metrics.csv."""
    init: str | None = None
    """The folder whose weights it began with."""
    looks_ahead: bool = False
    """It chooses a move by the position after it, and its policy only imitates that."""

    @property
    def steps(self) -> int:
        return self.counters["steps"]

    @property
    def progress(self) -> float:
        """From 0 to 1, towards the nearer limit."""
        by_steps = self.steps / (self.target_steps or math.inf)
        return min(1.0, max(by_steps, self.seconds / (self.target_seconds or math.inf)))
