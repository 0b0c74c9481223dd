"""Packed rows, as docs/packed-rows.md lays them out. games/base/tensor.h packs the same bytes."""

import dataclasses
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

VERSION = 1
Kind = Literal["bit", "byte", "float"]
KINDS: tuple[Kind, ...] = ("bit", "byte", "float")
Array = TypeVar("Array")
"""A NumPy, torch or JAX array."""


class Run(NamedTuple):
    """`length` stored values, each of which stands for `repeat` equal ones of the tensor.

    A byte holds an integer from 0 to 255, and stands for that divided by `divisor`.
    """

    kind: Kind
    length: int
    repeat: int = 1
    divisor: int = 1

    def __str__(self) -> str:
        divided = f"/{self.divisor}" if self.divisor != 1 else ""
        return f"{self.length} {self.kind}{divided}" + f" x{self.repeat}" * (self.repeat != 1)

    def levels(self) -> list[float]:
        """Looked up, since compilers turn a division into a product that rounds differently."""
        return [level / self.divisor for level in range(256)]


class _NumPy:
    """The few operations of unpacking. JAX spells most of them as NumPy does."""

    def __init__(self, module: Any = np) -> None:
        self.np = module

    def is_uint8(self, array: Any) -> bool:
        return bool(array.dtype == np.uint8)

    def bits(self, octets: Any) -> Any:
        return self.np.unpackbits(octets, axis=-1, bitorder="little")

    def cast(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype)

    def look_up(self, table: list[float], octets: Any) -> Any:
        return self.np.asarray(table, "float32")[octets]

    def as_floats(self, octets: Any) -> Any:
        return octets.copy().view("float32")

    def repeat(self, array: Any, times: int) -> Any:
        return self.np.repeat(array, times, axis=-1)

    def join(self, arrays: list[Any]) -> Any:
        return self.np.concatenate(arrays, axis=-1)


class _Torch(_NumPy):
    def is_uint8(self, array: Any) -> bool:
        return bool(array.dtype == self.np.uint8)

    def bits(self, octets: Any) -> Any:
        shifts = self.np.arange(8, dtype=self.np.uint8, device=octets.device)
        return ((octets[..., None] >> shifts) & 1).flatten(-2)

    def cast(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.np, dtype))

    def look_up(self, table: list[float], octets: Any) -> Any:
        values = self.np.tensor(table, dtype=self.np.float32, device="cpu")
        return values.to(octets.device, non_blocking=True)[octets.long()]

    def as_floats(self, octets: Any) -> Any:
        return octets.clone(memory_format=self.np.contiguous_format).view(self.np.float32)

    def repeat(self, array: Any, times: int) -> Any:
        return array[..., None].expand(*array.shape, times).flatten(-2)

    def join(self, arrays: list[Any]) -> Any:
        return self.np.cat(arrays, dim=-1)


def _library(rows: Any, size: int) -> _NumPy:
    """Checks that `rows` are packed rows of `size` bytes."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if isinstance(rows, np.ndarray):
        library = _NumPy()
    elif torch and isinstance(rows, torch.Tensor):
        library = _Torch(torch)
    elif jax and isinstance(rows, jax.Array):
        library = _NumPy(jax.numpy)
    else:
        raise ValueError(f"expected a NumPy, torch or JAX array, not a {type(rows).__name__}")
    if not library.is_uint8(rows) or tuple(rows.shape[-1:]) != (size,):
        raise ValueError(
            f"expected uint8 with a last axis of {size}, not {rows.dtype} of {tuple(rows.shape)}"
        )
    return library


def unpack_mask(rows: Array, num_actions: int) -> Array:
    library = _library(rows, -(-num_actions // 8))
    return library.cast(library.bits(rows)[..., :num_actions], "bool")


@dataclasses.dataclass(frozen=True)
class Packing:
    """A row holds the bits of all runs, then their bytes, then their floats."""

    runs: tuple[Run, ...]

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Packing":
        """Joins like neighbours, so that equal layouts compare equal."""
        joined: list[Run] = []
        for run in runs:
            if joined and joined[-1]._replace(length=run.length) == run:
                run = run._replace(length=joined.pop().length + run.length)
            joined += [run] * (run.length > 0)
        return cls(tuple(joined))

    @classmethod
    def parse(cls, text: str) -> "Packing":
        """The inverse of `str`."""
        found = re.findall(r"(\d+) (bit|byte|float)(?:/(\d+))?(?: x(\d+))?", text)
        return cls.of(Run(kind, int(n), int(x or 1), int(by or 1)) for n, kind, by, x in found)

    def __str__(self) -> str:
        return f"v{VERSION}: {', '.join(map(str, self.runs))}"

    def as_numbers(self) -> list[tuple[int, ...]]:
        """The runs, as games/base/tensor.h holds them."""
        return [(KINDS.index(run.kind), *run[1:]) for run in self.runs]

    def _stored(self, kind: Kind) -> int:
        return sum([run.length for run in self.runs if run.kind == kind])

    @property
    def tensor_size(self) -> int:
        return sum([run.length * run.repeat for run in self.runs])

    @property
    def size(self) -> int:
        return -(-self._stored("bit") // 8) + self._stored("byte") + 4 * self._stored("float")

    def unpack(self, rows: Array) -> Array:
        library = _library(rows, self.size)
        pieces = list(self._pieces(library, rows))
        return pieces[0] if len(pieces) == 1 else library.join(pieces)

    def _pieces(self, library: _NumPy, rows: Any) -> Iterator[Any]:
        at = {"bit": 0, "byte": -(-self._stored("bit") // 8)}
        at["float"] = at["byte"] + self._stored("byte")
        bits = library.bits(rows[..., : at["byte"]])
        for run in self.runs:
            start = at[run.kind]
            at[run.kind] += run.length * (4 if run.kind == "float" else 1)
            stored = (bits if run.kind == "bit" else rows)[..., start : at[run.kind]]
            if run.kind == "float":
                values = library.as_floats(stored)
            elif run.divisor != 1:
                values = library.look_up(run.levels(), stored)
            else:
                values = library.cast(stored, "float32")
            yield values if run.repeat == 1 else library.repeat(values, run.repeat)

    def pack(self, tensors: np.ndarray) -> np.ndarray:
        """Raises ValueError if a float32 value would not come back bit for bit."""
        nothing = np.empty((*tensors.shape[:-1], 0), np.uint8)
        parts, at = {kind: [nothing] for kind in KINDS}, 0
        for run in self.runs:
            values = tensors[..., at : (at := at + run.length * run.repeat) : run.repeat]
            if run.kind == "float":
                stored = values.copy().view(np.uint8)
            elif run.kind == "bit":
                stored = (values != 0).view(np.uint8)
            else:
                with np.errstate(all="ignore"):  # The check below finds what does not fit.
                    stored = np.rint(values * run.divisor).astype(np.uint8)
            parts[run.kind].append(stored)
        bits = np.packbits(np.concatenate(parts["bit"], axis=-1), axis=-1, bitorder="little")
        rows = np.concatenate([bits, *parts["byte"], *parts["float"]], axis=-1)
        if (wrong := self.unpack(rows).view(np.uint32) != tensors.view(np.uint32)).any():
            place = np.unravel_index(wrong.argmax(), wrong.shape)
            raise ValueError(
                f"value {place[-1]} of a tensor is {tensors[place]}, which does not fit the "
                f"packed layout ({self})"
            )
        return rows
