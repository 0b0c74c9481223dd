"""Loads games, and finds the parameters that would load a game again."""

import difflib
import functools
import importlib
import weakref
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters
from open_spiel_vec._spiel.parameters import record_of, refuse_if_fatal
from open_spiel_vec.errors import UnsupportedGameError

_Value = TypeVar("_Value")
_BUNDLED_PYTHON_GAMES = ("open_spiel.python.games", "open_spiel.python.mfg.games")
# This wrapper takes its inner game's parameters and a prefixed name, and drops its own.
_RENAMED_PREFIX, _RENAMING_WRAPPER = "rnr_", "restricted_nash_response"
_loaded_from: dict[int, Parameters] = {}


def _keep_while_alive(values: dict[int, _Value], game: Game, value: _Value) -> _Value:
    """Games cannot be hashed, so they go by id."""
    weakref.finalize(game, values.pop, id(game), None).atexit = False
    values[id(game)] = value
    return value


def once_a_game(function: Callable[[Game], _Value]) -> Callable[[Game], _Value]:
    values: dict[int, _Value] = {}

    @functools.wraps(function)
    def cached(game: Game) -> _Value:
        if id(game) in values:
            return values[id(game)]
        return _keep_while_alive(values, game, function(game))

    return cached


def shown_parameters(game: Game) -> Parameters:
    """What the game itself says, which is the same for every copy of it."""

    def unfold(params: Parameters) -> Parameters:
        if (name := params.get("name", "")).startswith(_RENAMED_PREFIX):
            inner = {**params, "name": name.removeprefix(_RENAMED_PREFIX)}
            return {"name": _RENAMING_WRAPPER, "game": unfold(inner)}
        return {key: unfold(v) if isinstance(v, dict) else v for key, v in params.items()}

    return unfold({**game.get_parameters(), "name": game.get_type().short_name})


def parameters(game: Game) -> Parameters:
    return _loaded_from.get(id(game)) or shown_parameters(game)


def levels(params: Parameters) -> Iterator[Parameters]:
    """A game's parameters, then those of each game that it wraps."""
    if "name" in params:
        yield params
    for value in params.values():
        if isinstance(value, dict):
            yield from levels(value)


def is_renamed(game: Game) -> bool:
    return _RENAMED_PREFIX in str(game)


def can_load_again(game: Game) -> bool:
    """Whether its names and parameters seem to. A game built from data may borrow a name."""
    if id(game) in _loaded_from:
        return True
    registered = pyspiel.registered_names()
    return not is_renamed(game) and all(
        level["name"] in registered
        and (level["name"] not in ("efg_game", "nfg_game") or level.get("filename"))
        for level in levels(parameters(game))
    )


def _noted(game: Game, params: Parameters) -> Game:
    if any(level["name"] == _RENAMING_WRAPPER for level in levels(params)):
        _keep_while_alive(_loaded_from, game, params)
    return game


def from_parameters(params: Parameters) -> Game:
    others = {key: value for key, value in params.items() if key != "name"}
    return _noted(pyspiel.load_game(params["name"], others), params)


def import_bundled_games() -> None:
    for module in _BUNDLED_PYTHON_GAMES:
        importlib.import_module(module)


def load(game_string: str) -> Game:
    try:
        if game_string.count("(") != game_string.count(")"):
            raise ValueError("its brackets do not match")
        params = pyspiel.game_parameters_from_string(game_string)
        wanted = {level["name"] for level in levels(params)} or {game_string}
        if wanted - set(pyspiel.registered_names()):
            import_bundled_games()
        known = pyspiel.registered_names()
        unknown = sorted(wanted - set(known))
        if not unknown:
            for level in levels(params):
                refuse_if_fatal(level, record_of(level))
            return _noted(pyspiel.load_game(game_string), params)
    except Exception as error:
        raise UnsupportedGameError(f"cannot load {game_string!r}: {error}") from error
    typed = unknown[0].lower()
    longer = sorted((name for name in known if len(typed) > 2 and typed in name), key=len)
    close = list(dict.fromkeys(longer[:2] + difflib.get_close_matches(typed, known)))[:3]
    hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
    raise UnsupportedGameError(
        f"there is no game {unknown[0]!r}. {hint}`open-spiel-vec games` lists them all. "
        f"A game of your own must be imported first, which commands do with --import=FILE."
    )
