"""The settings that every algorithm has, and how any dataclass of settings is read and checked."""

import dataclasses
import json
import math
import types
import typing
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from open_spiel_vec import UsageError
from open_spiel_vec._system import arguments
from open_spiel_vec.selfplay._schedule import Schedule

_Value = TypeVar("_Value")


def setting(default: _Value, text: str, low: float = 0, high: float = math.inf) -> _Value:
    return dataclasses.field(default=default, metadata={"help": text, "low": low, "high": high})


@dataclasses.dataclass
class Settings:
    network: str = setting("mlp", "A built-in network's name, or that of an imported class.")
    width: int | None = setting(None, "The units or channels of a network that takes a width.", 1)
    depth: int | None = setting(None, "The layers or blocks of a network that takes a depth.", 1)
    swap_colours: bool = setting(
        False, "The second seat sees the board as if it were the first, in games that allow it."
    )
    observation_type: Literal["observation", "information_state"] | None = setting(
        None, "The tensor that the network sees: the information state, if the game has one."
    )
    num_envs: int = setting(1024, "How many games are played at once.", 1)
    batch_steps: int = setting(8192, "The steps that are played between two updates.", 1)
    max_episode_steps: int = setting(10_000, "Training cuts an episode at this length.", 1)
    learning_rate: float = setting(2e-3, "The rate at its peak. It falls to zero at the limit.")
    momentum: float = setting(0.9, "That of Adam and of Muon.", high=0.999)
    max_gradient_norm: float = setting(0.0, "A longer gradient is shortened to this. 0 is off.")
    gamma: float = setting(1.0, "The discount of later rewards.", high=1)

    def rate_schedule(self) -> Schedule:
        return Schedule(self.learning_rate, 0)

    def idle(self) -> dict[str, str]:
        """The settings that cannot act beside the others, and why. Giving one is refused."""
        return {}


class Option(NamedTuple):
    """One field of a dataclass of settings."""

    kind: object
    help: str
    may_be_none: bool
    low: float
    high: float

    def checked(self, name: str, value: object) -> object:
        if value is None and self.may_be_none:
            return None
        if self.kind is bool:
            return arguments.flag(name, value)
        if self.kind is int:
            return arguments.integer(name, value, int(max(self.low, -(2**63))))
        if self.kind is float:
            return arguments.number(name, value, self.low, self.high)
        if typing.get_origin(self.kind) is Literal and value not in typing.get_args(self.kind):
            raise UsageError(f"{name} must be one of {typing.get_args(self.kind)}, not {value!r}")
        if self.kind is str and not isinstance(value, str):
            raise UsageError(f"{name} must be text, not {value!r}")
        return as_stored(name, value)


def as_stored(name: str, value: _Value) -> _Value:
    """As it will come back from a checkpoint, so that a resumed run sees what the first did."""

    def plain(other: object) -> object:
        if isinstance(other, np.generic | np.ndarray):
            return other.tolist()
        raise TypeError(f"it holds {other!r}")

    try:
        return typing.cast(_Value, json.loads(json.dumps(value, default=plain)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} is stored as JSON, but {error}") from None


def options(kind: type[Settings]) -> dict[str, Option]:
    if "__dataclass_fields__" not in vars(kind):  # Without the decorator, new fields would be lost.
        dataclasses.dataclass(kind)
    notes: dict[str, dict[str, typing.Any]] = {}
    for each in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        for field in dataclasses.fields(each):  # One that is declared again keeps its limits.
            notes[field.name] = {**notes.get(field.name, {}), **field.metadata}
    found, hints = {}, typing.get_type_hints(kind)
    for name, note in notes.items():
        is_union = typing.get_origin(hints[name]) in (typing.Union, types.UnionType)
        kinds = typing.get_args(hints[name]) if is_union else [hints[name]]
        others = [each for each in kinds if each is not type(None)]
        found[name] = Option(
            others[0] if len(others) == 1 else object,
            note.get(
                "help", f"The setting {name} of {kind.__qualname__.removesuffix('.Settings')}."
            ),
            len(others) < len(kinds),
            note.get("low", -math.inf),
            note.get("high", math.inf),
        )
    return found


def checked(kind: type[Settings], changes: Mapping[str, object]) -> dict[str, object]:
    known = options(kind)
    if unknown := sorted(changes.keys() - known.keys()):
        raise UsageError(f"unknown setting {unknown[0]!r}; this algorithm's are {list(known)}")
    return {name: known[name].checked(name, value) for name, value in changes.items()}


def users_defaults(kind: type[Settings]) -> dict[str, object]:
    """Those that a subclass outside this package has set. No preset overrides them."""
    theirs = [x for x in kind.__mro__ if x.__module__.partition(".")[0] != "open_spiel_vec"]
    names = [name for name in options(kind) if any(name in vars(each) for each in theirs)]
    return checked(kind, {name: getattr(kind, name) for name in names})
