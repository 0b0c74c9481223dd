"""Sends envs, games and states to another process, or refuses if they would arrive changed.

pyspiel's own pickling fails for many games and silently alters some, so each game and state is
rebuilt here first and compared with the original.
"""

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

from open_spiel_vec import _catalog, _states

_TRIAL_MOVES = 100
_verified_games: dict[str, tuple[Any, ...]] = {}


def _play_alike(game: Any, copy: Any) -> bool:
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
        _states.play_on(ours, moves)
        _states.play_on(theirs, moves)
    return True


def _load(game_string: str) -> Any:
    return pyspiel.load_game(game_string)


def _reduce_cpp_game(game: Any) -> tuple[Any, ...]:
    params = _catalog.parameters(game)
    utilities = game.min_utility(), game.max_utility()
    key = repr((str(game), params, game.get_type().long_name, utilities))
    if key in _verified_games and not isinstance(game, pyspiel.NormalFormGame):
        return _verified_games[key]
    untouchable = _catalog.hides_randomness(game) or _catalog.may_spin(game)
    # The string keeps the user's spelling; the parameters keep floats that the string rounds.
    ways: list[tuple[Any, Any]] = [(_load, str(game)), (_catalog.from_parameters, params)]
    for load, source in ways if _catalog.has_loadable_name(game) else ():
        try:
            copy = load(source)
        except Exception:
            continue
        is_same = _catalog.identity(copy) == _catalog.identity(game)
        if is_same and (untouchable or _play_alike(game, copy)):
            _verified_games[key] = load, (source,)
            return _verified_games[key]
    raise pickle.PicklingError(
        f"the game {params['name']!r} was built from data, so its name and parameters do not "
        f"load it again"
    )


def _blank_python_game(cls: type, game_type: Any, info: dict[str, Any], params: Any) -> Any:
    game: Any = pyspiel.Game.__new__(cls)
    pyspiel.Game.__init__(game, game_type, pyspiel.GameInfo(**info), params)
    return game


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    vars(target).update(attributes)


def _reduce_game(game: Any) -> tuple[Any, ...]:
    if not _catalog.is_written_in_python(game):
        return _reduce_cpp_game(game)
    facts = "num_distinct_actions max_chance_outcomes num_players min_utility max_utility "
    facts += "utility_sum max_game_length"
    info = {fact: getattr(pyspiel.Game, fact)(game) for fact in facts.split()}
    arguments = type(game), game.get_type(), info, game.get_parameters()
    return _blank_python_game, arguments, vars(game), None, None, _set_attributes


def _deserialize(game: Any, text: str) -> Any:
    return game.deserialize_state(text)


def _reduce_state(state: Any) -> tuple[Any, ...]:
    game = state.get_game()
    if _catalog.is_written_in_python(state):
        if _catalog.is_mean_field(game):  # Its moves do not say which population it follows.
            return _deserialize, (game, state.serialize())
        # The replay restores the history, which C++ holds; the attributes are everything else.
        return _states.replay, (game, "", state.history()), vars(state), None, None, _set_attributes
    hidden = _catalog.hides_randomness(game)
    root = _states.find_root(state, loads(dumps(game)) if hidden else game)
    if root is not None:
        if hidden:  # A replay draws from the Game's generator, so each state needs its own Game.
            return _replay_alone, (_catalog.parameters(game), root, state.history())
        return _states.replay, (game, root, state.history())
    for rebuild, arguments in (
        (pickle.loads, lambda: (pickle.dumps(state),)),
        (_deserialize, lambda: (game, state.serialize())),
    ):
        try:
            if _states.are_alike(state, rebuild(*arguments())):  # type: ignore[operator]
                return rebuild, arguments()
        except Exception:
            continue
    raise pickle.PicklingError(f"this state of {game} changes when it is sent to another process")


def _replay_alone(params: _catalog.Parameters, root: str, history: list[int]) -> Any:
    return _states.replay(_catalog.from_parameters(params), root, history)


def _has_default_pickling(cls: type) -> bool:
    defined = {name for base in cls.__mro__[:-1] for name in vars(base)}
    own_pickling = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__"}
    return not defined & own_pickling and not issubclass(cls, type | types.ModuleType | dict | list)


def _from_main(name: str) -> Any:
    return getattr(sys.modules["__main__"], name)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, known_games: Sequence[Any], to_parent: bool) -> None:
        super().__init__(file)
        self._to_parent = to_parent
        self._known_games = {id(game): index for index, game in enumerate(known_games)}
        self.sent_from_main: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        return self._known_games.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pyspiel.Game):
            return _reduce_game(value)
        if isinstance(value, pyspiel.State):
            return _reduce_state(value)
        # Pickle would ask such a wrapper for `__setstate__` while it is empty, and so recurse.
        if hasattr(type(value), "__getattr__") and _has_default_pickling(type(value)):
            return *value.__reduce_ex__(2)[:2], vars(value), None, None, _set_attributes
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
    def __init__(self, data: bytes | memoryview, known_games: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._known_games = known_games

    def persistent_load(self, index: int) -> Any:
        return self._known_games[index]


def dumps(value: Any, known_games: Sequence[Any] = (), *, to_parent: bool = False) -> bytes:
    """`known_games` are games that both sides hold in the same order. They go by index."""
    file = io.BytesIO()
    pickler = _Pickler(file, known_games, to_parent)
    pickler.dump(value)
    pickler.dump(list(pickler.sent_from_main))
    return file.getvalue()


def loads(data: bytes | memoryview, known_games: Sequence[Any] = (), *, adopt: bool = False) -> Any:
    """With `adopt`, what the sender's __main__ defined joins ours, so that any pickle finds it."""
    unpickler = _Unpickler(data, known_games)
    value = unpickler.load()
    for definition in unpickler.load() if adopt else ():
        name = definition.__qualname__
        if name.isidentifier() and not hasattr(sys.modules["__main__"], name):
            setattr(sys.modules["__main__"], name, definition)
    return value
