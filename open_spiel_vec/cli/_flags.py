"""Defines a flag from its type, and the flags that commands share."""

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


def define_match(values: flags.FlagValues, seed: int | None) -> None:
    define(values, "game", str, None, "Needed when no player is a run.")
    define(values, "simulations", int, 100, "For each move of mcts, and of a run that searches.")
    define(values, "seed", int, seed, "Seeds the deals and the players' choices.")
