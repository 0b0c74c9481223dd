"""The arrays that stand in for OpenSpiel's lists of floats."""

from typing import Any

import numpy as np


class Views(np.ndarray):
    """An array that prints as the list would.

    Tabular agents key on `str(info_state)`, and NumPy's own leaves out most of a long array.
    Users pickle TimeSteps, so this class keeps its name and its place.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(self.tolist())

    __str__ = __repr__

    def __array_wrap__(
        self, array: np.ndarray, context: object = None, return_scalar: bool = False
    ) -> Any:
        """Whatever is computed from views is an ordinary array or number."""
        return np.asarray(array)[()]


def from_lists(info_state: object) -> object:
    """float32 where that loses nothing. A custom env's ragged views stay as they are."""
    try:
        exact = np.asarray(info_state)
    except ValueError:
        return info_state
    if exact.dtype.kind not in "fiub":
        return info_state
    rounded = exact.astype(np.float32)
    return (rounded if np.array_equal(rounded, exact, equal_nan=True) else exact).view(Views)
