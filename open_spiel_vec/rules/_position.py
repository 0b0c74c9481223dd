"""How each form holds the record of a position, so that both compute the same values."""

import functools

import numpy as np

from open_spiel_vec.errors import UsageError

# Numba computes in 64 bits, but NumPy in the field's own type, where `cell * 100` overflows.
_PLAIN = dict.fromkeys(("i1", "i2", "i4", "u1", "u2", "u4"), "i8") | {"f4": "f8"}
# In Numba the difference of two unsigned values is never negative, so those are held as signed.
_COMPILED = {"u1": "i2", "u2": "i4", "u4": "i8", "f4": "f8"}
_KNOWN = {*_PLAIN, "b1", "i8", "u8", "f8"}


class Record(np.void):  # type: ignore[misc]
    """Unlike `np.record`, it lets a field be called `round`, `size` or `data`."""

    def __getattribute__(self, name: str) -> object:
        return super().__getattribute__(name) if name.startswith("_") else self[_field(self, name)]

    def __setattr__(self, name: str, value: object) -> None:
        self[_field(self, name)] = value  # type: ignore[assignment, operator]


def why_no_field(dtype: np.dtype, name: object) -> str:
    return (
        f"`self` is a record with the fields {', '.join(dtype.names or ())}, and has no {name!r}. "
        f"Keep constants outside the class, and make other functions with @rules.helper."
    )


def _field(record: Record, name: str) -> str:
    if name not in (dtype := np.void.__getattribute__(record, "dtype")).fields:
        raise AttributeError(why_no_field(dtype, name))
    return name


def _retyped(dtype: np.dtype, changes: dict[str, str], is_plain: bool) -> np.dtype:
    if dtype.subdtype:
        return np.dtype((_retyped(dtype.base, changes, is_plain), dtype.shape))
    if dtype.names:
        fields = [(name, _retyped(dtype[name], changes, is_plain)) for name in dtype.names]
        return np.dtype((Record, fields)) if is_plain else np.dtype(fields, align=True)
    if (code := dtype.str[1:]) not in _KNOWN:
        raise UsageError(f"a position can hold booleans, integers and floats, but not {dtype}")
    return np.dtype(changes.get(code, code))


@functools.cache
def plain_type(declared: np.dtype) -> np.dtype:
    return _retyped(declared, _PLAIN, is_plain=True)


@functools.cache
def compiled_type(declared: np.dtype) -> np.dtype:
    return _retyped(declared, _COMPILED, is_plain=False)


def overflow(values: np.ndarray, held: np.dtype, name: str = "self") -> str:
    """Names a value of the plain form that the compiled form could not hold, if there is one."""
    kept = values.astype(held).astype(values.dtype)
    if kept.tobytes() == values.tobytes():
        return ""
    if not held.names:
        return f"{name} cannot hold {values[kept != values][0]}; give that field a wider type"
    found = (overflow(values[key], held[key].base, f"{name}.{key}") for key in held.names)
    return next(filter(None, found))
