"""Sends envs, games and states to another process, or refuses if they would arrive changed.

pyspiel's own pickling fails for many games and silently alters some, so each game and state is
rebuilt here first and compared with the original.
"""

import contextlib
import io
import pickle
import random
import sys
import types
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import cloudpickle
import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters, State
from open_spiel_vec._spiel import facts, identity, loading, states
from open_spiel_vec.errors import NeedsFork
from open_spiel_vec.snapshot import Position

_TRIAL_MOVES = 100
Reduced = tuple[object, ...]
_verified_games: dict[str, Reduced] = {}


def _play_alike(game: Game, copy: Game) -> bool:
    rng = random.Random(0)
    ours, theirs = game.new_initial_state(), copy.new_initial_state()
    for _ in range(_TRIAL_MOVES):
        if ours.is_terminal() or ours.is_mean_field_node():
            if ours.returns() != theirs.returns():
                return False
            ours, theirs = game.new_initial_state(), copy.new_initial_state()
            continue
        joint = ours.is_simultaneous_node()
        movers = range(ours.num_players()) if joint else [ours.current_player()]
        legal = [ours.legal_actions(player) for player in movers]
        if legal != [theirs.legal_actions(player) for player in movers]:
            return False
        moves = [rng.choice(actions or [0]) for actions in legal]
        states.play_on(ours, moves)
        states.play_on(theirs, moves)
    return True


def _reduce_cpp_game(game: Game) -> Reduced:
    params = loading.parameters(game)
    key = repr((str(game), params, identity.of(game)))
    if key in _verified_games:
        return _verified_games[key]
    untouchable = facts.of(game).hides_randomness or facts.of(game).wants_own_process
    # The string keeps the user's spelling; the parameters keep floats that the string rounds.
    ways: list[tuple[Any, Any]] = [(loading.load, str(game)), (loading.from_parameters, params)]
    for load, source in ways if loading.can_load_again(game) else ():
        try:
            copy = load(source)
        except Exception:
            continue
        is_same = identity.of(copy) == identity.of(game)
        if is_same and (untouchable or _play_alike(game, copy)):
            if not untouchable:  # Those are quick to check, and may come with a new seed each time.
                _verified_games[key] = load, (source,)
            return load, (source,)
    raise pickle.PicklingError(
        f"the game {params['name']!r} was built from data, so its name and parameters do not "
        f"load it again"
    )


def _blank_python_game(
    cls: type, game_type: object, info: dict[str, float], params: Parameters
) -> Game:
    game = pyspiel.Game.__new__(cls)
    pyspiel.Game.__init__(game, game_type, pyspiel.GameInfo(**info), params)
    return game


def _set_attributes(target: object, attributes: dict[str, object]) -> None:
    vars(target).update(attributes)


def _reduce_game(game: Game) -> Reduced:
    if not facts.is_written_in_python(game):
        return _reduce_cpp_game(game)
    names = "num_distinct_actions max_chance_outcomes num_players min_utility max_utility "
    names += "utility_sum max_game_length"
    info = {name: getattr(pyspiel.Game, name)(game) for name in names.split()}
    arguments = type(game), game.get_type(), info, game.get_parameters()
    return _blank_python_game, arguments, vars(game), None, None, _set_attributes


def _deserialize(game: Game, text: str) -> State:
    return game.deserialize_state(text)


def _reduce_state(state: State) -> Reduced:
    game = state.get_game()
    if facts.is_written_in_python(state):
        if facts.is_mean_field(game):  # Its moves do not say which population it follows.
            return _deserialize, (game, state.serialize())
        # The replay restores the history, which C++ holds; the attributes are everything else.
        replay = game, Position(state.history())
        return states.build, replay, vars(state), None, None, _set_attributes
    if position := states.position_of(state, game):
        return states.build, (game, position)
    with contextlib.suppress(Exception):
        if states.are_alike(state, _deserialize(game, text := state.serialize())):
            return _deserialize, (game, text)
    raise pickle.PicklingError(f"this state of {game} changes when it is sent to another process")


def _has_default_pickling(cls: type) -> bool:
    defined = {name for base in cls.__mro__[:-1] for name in vars(base)}
    own_pickling = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__"}
    return not defined & own_pickling and not issubclass(cls, type | types.ModuleType | dict | list)


def _is_lock_for_fork(value: object) -> bool:
    """Such a lock has no name. Python before 3.11.5 sends it all the same, and crashes on it."""
    if sys.platform == "win32":  # No lock has a name there, and all can be sent.
        return False
    locks = sys.modules.get("multiprocessing.synchronize")
    return bool(locks and isinstance(value, locks.SemLock) and value._semlock.name is None)


def _from_main(name: str) -> object:
    return getattr(sys.modules["__main__"], name)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, known_games: Sequence[Game], to_parent: bool) -> None:
        super().__init__(file)
        self._to_parent = to_parent
        self._known_games = {id(game): index for index, game in enumerate(known_games)}
        self.sent_from_main: list[object] = []

    def persistent_id(self, value: object) -> int | None:
        return self._known_games.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pyspiel.Game):
            return _reduce_game(value)
        if isinstance(value, pyspiel.State):
            return _reduce_state(value)
        # Pickle would ask such a wrapper for `__setstate__` while it is empty, and so recurse.
        if hasattr(type(value), "__getattr__") and _has_default_pickling(type(value)):
            return *value.__reduce_ex__(2)[:2], vars(value), None, None, _set_attributes
        if _is_lock_for_fork(value):
            raise NeedsFork("they hold a lock or a queue of multiprocessing's fork context")
        if value is type(pyspiel.Game):  # pybind11's metaclass cannot be imported by name.
            return type, (pyspiel.Game,)
        # These hand over descriptors properly. torch's would move tensors into shared memory.
        reducer = ForkingPickler._extra_reducers.get(type(value))  # type: ignore[attr-defined]
        if reducer and type(value).__module__ not in ("builtins", "functools"):
            is_private = hasattr(value, "is_shared") and not value.is_shared()
            if not is_private:
                return reducer(value)
        if isinstance(value, type | types.FunctionType) and value.__module__ == "__main__":
            if self._to_parent and value.__qualname__ in vars(sys.modules["__main__"]):
                return _from_main, (value.__qualname__,)  # The parent's own definition.
            self.sent_from_main.append(value)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes | memoryview, known_games: Sequence[Game]) -> None:
        super().__init__(io.BytesIO(data))
        self._known_games = known_games

    def persistent_load(self, index: int) -> Game:
        return self._known_games[index]


def dumps(value: object, known_games: Sequence[Game] = (), *, to_parent: bool = False) -> bytes:
    """`known_games` are games that both sides hold in the same order. They go by index."""
    file = io.BytesIO()
    pickler = _Pickler(file, known_games, to_parent)
    pickler.dump(value)
    pickler.dump(list(pickler.sent_from_main))
    return file.getvalue()


def loads(
    data: bytes | memoryview, known_games: Sequence[Game] = (), *, into_main: bool = False
) -> Any:
    """With `into_main`, what the sender's __main__ defined joins ours, for any pickle to find."""
    unpickler = _Unpickler(data, known_games)
    value = unpickler.load()
    for definition in unpickler.load() if into_main else ():
        name = definition.__qualname__
        if name.isidentifier() and not hasattr(sys.modules["__main__"], name):
            setattr(sys.modules["__main__"], name, definition)
    return value
