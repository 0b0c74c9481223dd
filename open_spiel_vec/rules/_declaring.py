"""The decorator that checks a class of rules and registers it with pyspiel."""

import contextlib
import inspect
import math
import re
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec._spiel.own_game import Sides, Symmetry
from open_spiel_vec._system.arguments import flag, integer, number
from open_spiel_vec.errors import UsageError
from open_spiel_vec.rules import _as_pyspiel, _code, _position
from open_spiel_vec.rules._definition import Definition

_Class = TypeVar("_Class", bound=type)
_SIGNATURES = {
    "reset": ["self"],
    "turn": ["self", "legal"],
    "apply": ["self", "action"],
    "apply_joint": ["self", "actions"],
    "chance": ["self", "out"],
    "returns": ["self", "out"],
    "observe": ["self", "player", "out"],
    "redeal": ["self", "player", "draws"],
    "describe": ["self", "player"],
    "__str__": ["self"],
    "action_name": ["self", "action"],
}
_LARGEST = 2**24


def _size(name: str, value: object, minimum: int = 1) -> int:
    if (size := integer(name, value, minimum)) > _LARGEST:
        raise UsageError(f"{name} must be at most {_LARGEST:,}, not {size:,}")
    return size


def _name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise UsageError(f"a game's name is made of letters, digits and underscores, not {name!r}")
    if name in known_games.RECORDS:
        raise UsageError(f"OpenSpiel has a game named {name!r}; choose another, such as my_{name}")
    return name


def _utility(given: object) -> tuple[float, float]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise UsageError(f"utility must be the pair (lowest return, highest return), not {given!r}")
    low = number("the lowest utility", given[0], -1e30, 1e30)
    return low, number("the highest utility", given[1], low, 1e30)


def _permutation(name: str, given: ArrayLike, size: int) -> np.ndarray:
    order = np.ravel(given)
    if order.dtype.kind not in "iu" or not np.array_equal(np.sort(order), np.arange(size)):
        raise UsageError(f"the {name} must hold each integer from 0 to {size - 1} once")
    return order.astype(np.int64)


def _symmetries(given: object, cells: int, actions: int) -> list[Symmetry]:
    pairs = list(given) if isinstance(given, Iterable) else None
    if pairs is None or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
    ):
        raise UsageError("symmetries must be a list of pairs (cells, actions)")
    return [
        (
            _permutation(f"cells of symmetry {index}", pair[0], cells),
            _permutation(f"actions of symmetry {index}", pair[1], actions),
        )
        for index, pair in enumerate(pairs)
    ]


def _sides(given: object, players: int) -> Sides:
    sides = list(given) if isinstance(given, Iterable) else [given]
    listed = [
        sorted(integer("each seat of sides", seat, 0) for seat in side)
        for side in sides
        if isinstance(side, Iterable)
    ]
    seats = sorted(seat for side in listed for seat in side)
    if sides and (sum(map(bool, listed)) < len(sides) or seats != list(range(players))):
        raise UsageError(
            f"sides must be groups that hold each seat from 0 to {players - 1} once, as "
            f"[(0, 2), (1, 3)] does for four players; not {given!r}"
        )
    return tuple(sorted(map(tuple, listed)))


def _position_of(cls: type) -> np.dtype:
    position = getattr(cls, "position", None)
    if not isinstance(position, np.dtype) or not position.names or not position.itemsize:
        raise UsageError(
            f"{cls.__name__} needs a `position` with named fields, such as "
            f'position = np.dtype([("board", "i1", (3, 3)), ("mover", "i1")])'
        )
    if hidden := [name for name in position.names if name.startswith("_")]:
        raise UsageError(f"the field {hidden[0]!r} of `position` may not begin with an underscore")
    _position.plain_type(position)
    return position


def _methods_of(cls: type, has_chance: bool, simultaneous: bool) -> dict[str, FunctionType]:
    found = {name: inspect.getattr_static(cls, name, None) for name in _SIGNATURES}
    methods = {name: each for name, each in found.items() if isinstance(each, FunctionType)}
    needed = {"reset", "turn", "returns", "observe", "apply_joint" if simultaneous else "apply"}
    needed |= {"chance", "apply"} if has_chance else set()
    for name, arguments in _SIGNATURES.items():
        wanted = f"{cls.__name__} needs a method {name}({', '.join(arguments)})"
        if name in methods:
            try:
                inspect.signature(_code.helper(methods[name])).bind(*arguments)
            except TypeError:
                raise UsageError(f"{wanted}\n{_code.place(methods[name].__code__)}") from None
        elif name in needed:
            raise UsageError(wanted)
    if "chance" in methods and not has_chance:
        raise UsageError(f"{cls.__name__} has the method `chance`, so it needs chance_outcomes=N")
    if "apply_joint" in methods and not simultaneous:
        raise UsageError(
            f"{cls.__name__} has the method `apply_joint`, so it needs simultaneous=True"
        )
    return methods


def game(
    name: str,
    *,
    players: int,
    actions: int,
    tensor_shape: Sequence[int],
    max_moves: int,
    utility: tuple[float, float],
    zero_sum: bool = False,
    chance_outcomes: int = 0,
    simultaneous: bool = False,
    hidden_information: bool = False,
    binary: bool = False,
    symmetries: Iterable[tuple[ArrayLike, ArrayLike]] = (),
    sides: Iterable[Iterable[int]] = (),
) -> Callable[[_Class], _Class]:
    """Registers a class of rules as a pyspiel game, which pools then run as compiled code.

    The class has a NumPy dtype named `position`, and the methods that docs/own-game.md lists.

    Args:
        name: What `make`, `pyspiel.load_game` and the commands call the game.
        players: How many there are.
        actions: How many different actions there are. They count from 0.
        tensor_shape: The shape of what `observe` writes.
        max_moves: The most moves that players make in one game. Chance events do not count.
        utility: The lowest and the highest return with which a player can end.
        zero_sum: Whether the returns at the end always sum to 0.
        chance_outcomes: How many different outcomes `chance` gives probabilities to.
        simultaneous: Whether players can move at once, through `apply_joint`.
        hidden_information: Whether `observe` hides something. It is then the information state.
        binary: Whether the tensor holds only 0 and 1, so that packed rows take a bit for each.
        symmetries: Pairs of permutations (cells, actions). Entry i of a turned tensor comes from
            entry `cells[i]` of the flat tensor, and likewise for the actions.
        sides: The seats that are partners for the whole game, such as `[(0, 2), (1, 3)]`. One side
            of all the seats makes the game cooperative.

    Raises:
        UsageError: An argument is wrong, or the class lacks something.
    """
    lengths = tensor_shape if isinstance(tensor_shape, Sequence) else [tensor_shape]
    shape = tuple(_size("each length of tensor_shape", length) for length in lengths or [0])
    name, cells = _name(name), _size("the tensor's size", math.prod(shape))

    def register(cls: _Class) -> _Class:
        outcomes, joint = (
            _size("chance_outcomes", chance_outcomes, 0),
            flag("simultaneous", simultaneous),
        )
        definition = Definition(
            name=name,
            players=_size("players", players),
            actions=_size("actions", actions),
            tensor_shape=shape,
            max_moves=_size("max_moves", max_moves),
            utility=_utility(utility),
            zero_sum=flag("zero_sum", zero_sum),
            chance_outcomes=outcomes,
            simultaneous=joint,
            hidden_information=flag("hidden_information", hidden_information),
            binary=flag("binary", binary),
            symmetries=_symmetries(symmetries, cells, actions),
            sides=_sides(sides, players),
            position=_position_of(cls),
            methods=_methods_of(cls, outcomes > 0, joint),
        )
        if "redeal" in definition.methods and not definition.hidden_information:
            raise UsageError(
                f"{cls.__name__} has the method `redeal`, so it needs hidden_information=True"
            )
        with contextlib.suppress(ValueError):  # A variable that it encloses is not yet set.
            definition.frozen()  # That reads each function's source, before it can be edited.
        _as_pyspiel.register(definition)
        return cls

    return register
