"""The checks of single arguments. Each takes NumPy's scalars too, and returns a built-in value."""

import math
import numbers
import operator
from collections.abc import Mapping, Set
from typing import SupportsIndex, TypeVar

import numpy as np

from open_spiel_vec.errors import UsageError

_Value = TypeVar("_Value")


def integer(name: str, value: object, minimum: int) -> int:
    try:
        is_whole = isinstance(value, SupportsIndex) and not isinstance(value, bool | np.bool_)
        if is_whole and (whole := operator.index(value)) >= minimum:  # type: ignore[arg-type]
            return whole
    except TypeError:  # Arrays and tensors offer an index, whatever they hold.
        pass
    raise UsageError(f"{name} must be an integer of at least {minimum}, not {value!r}")


def number(name: str, value: object, low: float = 0, high: float = math.inf) -> float:
    """A finite one."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_real and low <= value <= high and math.isfinite(value):  # type: ignore[operator, arg-type]
        return float(value)  # type: ignore[arg-type]
    span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
    raise UsageError(f"{name} must be a number {span}, not {value!r}")


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise UsageError(f"{name} must be None or a number of seconds, not {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def ordered(name: str, value: _Value) -> _Value:
    """Anything but a mapping or a set, which would be read as its keys, in an order of its own."""
    if type(value) is not list and isinstance(value, Mapping | Set):
        raise UsageError(f"{name} must be in a list or an array, not a {type(value).__name__}")
    return value
