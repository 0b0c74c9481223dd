"""Defines a flag from its type."""

from collections.abc import Callable

from absl import flags

_DEFINERS: dict[type, Callable[..., object]] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    bool: flags.DEFINE_bool,
}


def define(
    values: flags.FlagValues, name: str, kind: type, default: object, text: str, **limits: float
) -> None:
    _DEFINERS[kind](name, default, text, flag_values=values, **limits)
