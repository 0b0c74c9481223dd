"""Every output of a step, once. The table, shared memory, the wire and Batch follow from it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from open_spiel_vec._system.packing import Packing

Axis = Literal["players", "views", "seats", "tensor", "actions", "words"]


class Field(NamedTuple):
    name: str
    dtype: str
    axes: tuple[Axis, ...] = ()
    """Those of one env's row."""
    is_shared: bool = False
    """Worker processes write it into shared memory. All others come back over the pipe."""
    is_lent: bool = False
    """A result takes the table's own array where it can, since a copy would cost too much."""
    only_endings: bool = False
    """Only the rows that just ended hold anything."""
    result_dtype: str | None = None


FIELDS = (
    Field("info_state", "f4", ("views", "tensor"), is_shared=True, is_lent=True),
    Field("legal_mask", "?", ("seats", "actions"), is_shared=True, is_lent=True),
    Field("final_info_state", "f4", ("players", "tensor"), is_shared=True, only_endings=True),
    # No result exposes these, so a user's writes cannot fool the check of the next actions.
    Field("legal_bits", "u8", ("seats", "words"), is_lent=True),
    # Doubles, since TimeSteps must not round them.
    Field("rewards", "f8", ("players",), result_dtype="f4"),
    Field("episode_returns", "f8", ("players",), result_dtype="f4"),
    Field("current_player", "i4"),
    Field("episode_lengths", "i4"),
    Field("terminated", "?"),
    Field("truncated", "?"),
    Field("is_first", "?"),
)
SHARED = tuple(field for field in FIELDS if field.is_shared)
PIPED = tuple(field for field in FIELDS if not field.is_shared)
LENT = tuple(field for field in FIELDS if field.is_lent)


class Layout(NamedTuple):
    """The sizes that give each field its shape."""

    num_envs: int
    num_players: int
    num_actions: int
    tensor_size: int
    simultaneous: bool
    all_views: bool
    packing: Packing | None = None

    def array_type(self, field: Field) -> tuple[tuple[int, ...], np.dtype]:
        lengths: dict[Axis, list[int]] = {
            "players": [self.num_players],
            "views": [self.num_players] * self.all_views,
            "seats": [self.num_players] * self.simultaneous,
            "tensor": [self.packing.size if self.packing else self.tensor_size],
            "actions": [-(-self.num_actions // 8) if self.packing else self.num_actions],
            "words": [-(-self.num_actions // 64)],
        }
        is_packed = self.packing and {"tensor", "actions"} & set(field.axes)
        shape = (self.num_envs, *(length for axis in field.axes for length in lengths[axis]))
        return shape, np.dtype("u1" if is_packed else field.dtype)

    def nbytes(self, *fields: Field) -> int:
        types = map(self.array_type, fields)
        return sum(math.prod(shape) * dtype.itemsize for shape, dtype in types)
