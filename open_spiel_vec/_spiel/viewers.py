"""Reads tensors from an observer's buffer, which spares building a list of floats."""

import contextlib
from collections.abc import Callable, Sized
from typing import NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec._core.options import TensorKind
from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._spiel import facts, private, states


class Viewer(NamedTuple):
    """`set_from(state, player)` puts that player's tensor into `tensor`."""

    set_from: Callable[[State, int], None]
    tensor: memoryview
    is_shareable: bool = True
    """False if a value could be left over from another state, so that each env needs its own."""


def fill(tensor: np.ndarray, values: Sized) -> None:
    if len(values) != len(tensor):
        raise ValueError(f"a tensor has {len(values)} values, not {len(tensor)}")
    tensor[:] = values


def _through_observer(game: Game, kind: TensorKind, size: int) -> Viewer | None:
    known, method = facts.of(game), f"{kind}_tensor"
    if known.has_observer("none") or (known.own.is_cpp and not known.is_all_cpp):
        return None  # A wrapper's observer would ask the Python game's state all the same.
    game = states.scratch_copy(game)
    recall = pyspiel.IIGObservationType(perfect_recall=kind == "information_state")
    # These are the observers that the state's own methods use.
    named = () if kind == "observation" and known.is_all_cpp else (recall,)
    set_from, tensor = private.observation(game, game.make_observer(*named, {}))
    if tensor.size != size:
        return None
    if known.is_all_cpp:
        return Viewer(set_from, tensor.data)
    first = game.new_initial_state()
    if getattr(type(first), method) is not getattr(pyspiel.State, method):
        return None
    if known.own.observer == "exact":
        return Viewer(set_from, tensor.data)

    def as_openspiel_does(state: State, player: int) -> None:
        set_from(first, 0)  # It builds and observes a first state on every read, for the size.
        set_from(state, player)

    return Viewer(as_openspiel_does, tensor.data, is_shareable=False)


def make(game: Game, kind: TensorKind, size: int) -> Viewer:
    with contextlib.suppress(Exception):  # Not every game has an observer.
        if viewer := _through_observer(game, kind, size):
            return viewer
    own, method = np.zeros(size, np.float32), f"{kind}_tensor"
    return Viewer(lambda state, player: fill(own, getattr(state, method)(player)), own.data)
