"""The processes that train one run together. `group` has several, over torch.distributed."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from torch import Tensor, nn

from open_spiel_vec._runs import building

Value = TypeVar("Value")


class Ranks:
    """A run of one process. In a group, every rank must make the same exchanges in one order."""

    index, count = 0, 1

    def __init__(self, device: str) -> None:
        self.device = building.usable_device(device)

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def share(self, total: int) -> range:
        """This rank's part of so many things."""
        return range(total)[
            -(-total * self.index // self.count) : -(-total * (self.index + 1) // self.count)
        ]

    def pulse(self) -> None:
        """Shows the others that this rank is getting on."""

    def take_waiting_seconds(self) -> float:
        """Those spent in exchanges since the last call."""
        return 0.0

    def gather(self, own: Value) -> list[Value]:
        """Every rank's value."""
        return [own]

    def to_first(self, own: Value) -> list[Value]:
        """Every rank's value on the first, and none on the others."""
        return [own]

    def from_first(self, compute: Callable[[], Value]) -> Value:
        return compute()

    def add_up(self, numbers: Sequence[float]) -> list[float]:
        return list(numbers)

    def average_gradients(
        self, weights: Sequence[Tensor], rows: int, is_late: bool
    ) -> tuple[int, bool]:
        """Each rank's counts by its rows. It returns all their rows, and whether any is late."""
        return rows, is_late

    def share_work(
        self, compute: Callable[[Tensor], Tensor], matrices: list[Tensor]
    ) -> list[Tensor]:
        """A result of each matrix's shape. All ranks hold them all, so one computes each."""
        return list(map(compute, matrices))

    def copy_first(self, networks: list[nn.Module], with_weights: bool = False) -> None:
        """Gives every rank the first one's buffers, such as batch norm's statistics."""
