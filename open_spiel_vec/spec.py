"""What a pool's arrays hold."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec._system import packing
from open_spiel_vec._system.packing import Array, Packing, Run
from open_spiel_vec.errors import UsageError

__all__ = ["Spec"]


@dataclasses.dataclass(frozen=True)
class Spec:
    """The sizes and bounds of a game. D is `info_state_size`, and A is `num_actions`."""

    num_players: int
    num_actions: int
    info_state_size: int
    info_state_shape: tuple[int, ...]
    observation_type: str
    """Either "observation" or "information_state"."""
    is_simultaneous: bool
    min_utility: float
    max_utility: float
    low: np.ndarray = dataclasses.field(compare=False, repr=False)
    """float32 [D]: no element of a tensor is below it."""
    high: np.ndarray = dataclasses.field(compare=False, repr=False)
    """float32 [D]: no element of a tensor is above it."""
    _known_packing: Packing | None = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def _packing(self) -> Packing:
        return self._known_packing or Packing((Run("float", self.info_state_size),))

    @property
    def packed_size(self) -> int:
        """The bytes of one packed tensor."""
        return self._packing.size

    @property
    def packed_layout(self) -> str:
        """The format's version and this game's layout. Store it beside packed rows."""
        return str(self._packing)

    def unpack(self, packed: Array) -> Array:
        """OpenSpiel's tensors, bit for bit. It can be jitted.

        Args:
            packed: uint8 [..., packed_size], from NumPy, torch or JAX.

        Returns:
            float32 [..., D], of the same kind and on the same device.

        Raises:
            UsageError: The type or the last axis is wrong.
        """
        try:
            return self._packing.unpack(packed)
        except ValueError as error:
            raise UsageError(f"cannot unpack these tensors: {error}") from None

    def unpack_mask(self, packed: Array) -> Array:
        """As `unpack`, from uint8 [..., ceil(A / 8)] to bool [..., A]."""
        try:
            return packing.unpack_mask(packed, self.num_actions)
        except ValueError as error:
            raise UsageError(f"cannot unpack these masks: {error}") from None

    def pack(self, tensors: ArrayLike) -> np.ndarray:
        """The inverse of `unpack`, for NumPy.

        Args:
            tensors: [..., D], read as float32.

        Returns:
            uint8 [..., packed_size].

        Raises:
            UsageError: The last axis is wrong, or a value would not come back as it is.
        """
        try:
            values = np.asarray(tensors, np.float32)
            if values.shape[-1:] != (self.info_state_size,):
                raise ValueError(f"the last axis of {values.shape} must be {self.info_state_size}")
            return self._packing.pack(values)
        except (TypeError, ValueError) as error:
            raise UsageError(f"cannot pack these tensors: {error}") from None
