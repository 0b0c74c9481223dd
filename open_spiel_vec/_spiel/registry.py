"""Carries the games that this process registered from Python over to a fresh process."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import NamedTuple

import pyspiel

from open_spiel_vec._core.protocols import GameType
from open_spiel_vec._spiel import facts, pickling
from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec._spiel.own_game import OwnGame
from open_spiel_vec._system import subclasses


class Registrations(NamedTuple):
    modules: list[str]
    """They define games, and most register them when imported."""
    classes: list[tuple[GameType, Callable[..., object]]]
    """The GameType and class of each game that is not OpenSpiel's own."""

    @classmethod
    def of_this_process(cls) -> "Registrations":
        defining = {game_class.__module__ for game_class in subclasses.of_users(pyspiel.Game)}
        modules = sorted(
            name
            for name in defining & set(sys.modules)
            if name.partition(".")[0] not in ("pyspiel", "__main__")
        )
        bundled = {
            value.short_name
            for name in modules
            if name.startswith("open_spiel.")
            for value in vars(sys.modules[name]).values()
            if isinstance(value, pyspiel.GameType)
        }
        classes: list[tuple[GameType, Callable[..., object]]] = []
        for game_type in pyspiel.registered_games():
            name = game_type.short_name
            if (
                not known_games.RECORDS.get(name, known_games.UNKNOWN).is_cpp
                and name not in bundled
                and game_type.default_loadable
            ):
                with contextlib.suppress(Exception):  # If the envs need it, the worker will say so.
                    game = pyspiel.load_game(name)
                    if isinstance(game, OwnGame):
                        classes.append((game_type, game.loader))
                    elif facts.is_written_in_python(game):
                        classes.append((game_type, type(game)))
        return cls(modules, classes)

    def pickled(self) -> bytes:
        try:
            return pickling.dumps(self)
        except Exception:  # If the envs need one of those classes, the worker will say so.
            return pickling.dumps(self._replace(classes=[]))

    def apply(self) -> None:
        for module in self.modules:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        for game_type, game_class in self.classes:
            if game_type.short_name not in pyspiel.registered_names():
                pyspiel.register_game(game_type, game_class)
