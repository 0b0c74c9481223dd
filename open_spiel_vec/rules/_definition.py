"""All that an author has said about a game, checked."""

import dataclasses
import functools
from collections.abc import Callable
from types import FunctionType
from typing import cast

import numpy as np

from open_spiel_vec._spiel.own_game import Sides, Symmetry
from open_spiel_vec.rules import _code, _position

RULES = ("reset", "turn", "apply", "apply_joint", "chance", "returns", "observe", "redeal")
"""The methods that are compiled."""
TOLERANCE = 1e-9
"""How far rounding may take a sum of chances or of returns from what it should be."""


@dataclasses.dataclass(frozen=True, eq=False)
class Definition:
    name: str
    players: int
    actions: int
    tensor_shape: tuple[int, ...]
    max_moves: int
    utility: tuple[float, float]
    zero_sum: bool
    chance_outcomes: int
    simultaneous: bool
    hidden_information: bool
    binary: bool
    symmetries: list[Symmetry]
    position: np.dtype
    methods: dict[str, FunctionType]
    sides: Sides = ()

    @property
    def legal_shape(self) -> tuple[int, ...]:
        return (self.players, self.actions) if self.simultaneous else (self.actions,)

    @property
    def max_chance_events(self) -> int:
        """More than any game needs. It stops one in which chance never gives up the turn."""
        return min(10_000 + 100 * self.max_moves, 2**30) if self.chance_outcomes else 0

    @property
    def rules(self) -> dict[str, FunctionType]:
        return {name: self.methods[name] for name in RULES if name in self.methods}

    @property
    def sizes(self) -> tuple[object, ...]:
        return (
            self.players,
            self.actions,
            self.tensor_shape,
            self.chance_outcomes,
            self.simultaneous,
        )

    @functools.cached_property
    def draws(self) -> int:
        """How many numbers `redeal` is given."""
        return max(1024, self.chance_outcomes, _position.compiled_type(self.position).itemsize // 2)

    @functools.cached_property
    def plain(self) -> dict[str, Callable[..., object]]:
        """The methods as the plain form runs them."""
        rules = {name: _code.copied(each, _code.as_plain) for name, each in self.rules.items()}
        return cast(dict[str, Callable[..., object]], {**self.methods, **rules})

    def frozen(self) -> "Definition":
        """With the helpers and constants as they are now, whatever later becomes of the module."""
        copies = {
            name: _code.copied(each, follows=_code.is_authors if name in RULES else _code.is_helper)
            for name, each in self.methods.items()
        }
        return dataclasses.replace(self, methods=cast(dict[str, FunctionType], copies))

    def digest(self) -> str:
        """Runs and snapshots store it, so its form is fixed. It ignores limits and field widths.

        Its first part sees only marked helpers. A second follows where the rules call others.
        """
        fields = sorted(map(str, _position.plain_type(self.position).descr))
        rules = {name: each for name, each in self.rules.items() if name != "redeal"}
        parts = self.sizes, self.hidden_information, fields, rules
        first = _code.digest(parts, _code.marked_outline, is_whole=False)
        whole = _code.digest(parts, _code.outline)
        return first if whole == first else f"{first}+{whole}"
