"""How both forms hold the record of a position: in 64 bits, so that no arithmetic wraps round."""

import functools
from collections.abc import Iterator

import numpy as np

from open_spiel_vec.errors import UsageError

_WIDE = dict.fromkeys(("i1", "i2", "i4", "u1", "u2", "u4"), "i8") | {"f4": "f8"}
_KNOWN = {*_WIDE, "b1", "i8", "u8", "f8"}
# What a field may hold between moves: a signed number of so many bits.
_BITS = {"i1": 8, "i2": 16, "i4": 32, "u1": 16, "u2": 32}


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


def _retyped(dtype: np.dtype, is_plain: bool) -> np.dtype:
    if dtype.subdtype:
        return np.dtype((_retyped(dtype.base, is_plain), dtype.shape))
    if dtype.names:
        fields = [(name, _retyped(dtype[name], is_plain)) for name in dtype.names]
        return np.dtype((Record, fields)) if is_plain else np.dtype(fields, align=True)
    if (code := dtype.str[1:]) not in _KNOWN:
        raise UsageError(f"a position can hold booleans, integers and floats, but not {dtype}")
    return np.dtype(_WIDE.get(code, code))


@functools.cache
def plain_type(declared: np.dtype) -> np.dtype:
    return _retyped(declared, is_plain=True)


@functools.cache
def compiled_type(declared: np.dtype) -> np.dtype:
    return _retyped(declared, is_plain=False)


def _narrow_fields(
    values: np.ndarray, declared: np.dtype, name: str = "self"
) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each one's name and values, and the power of two that those must stay below."""
    for key in declared.names or ():
        yield from _narrow_fields(values[key], declared[key].base, f"{name}.{key}")
    if bits := _BITS.get(declared.str[1:]):
        yield name, values, 1 << bits - 1


def limits(declared: np.dtype) -> np.ndarray:
    """That power of two for each word of the compiled form, or 0 where there is none."""
    record = np.zeros(1, compiled_type(declared))
    for _, values, limit in _narrow_fields(record, declared):
        values[...] = limit
    return np.frombuffer(record.tobytes(), np.int64, record.itemsize // 8)


def overflow(record: np.ndarray, declared: np.dtype) -> str:
    """Names a value that is too large for its field, if there is one."""
    for name, values, limit in _narrow_fields(record, declared):
        if wrong := [v for v in values.ravel().tolist() if not -limit <= v < limit]:
            return f"{name} cannot hold {wrong[0]}; give that field a wider type"
    return ""
