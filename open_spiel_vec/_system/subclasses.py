"""Finds a user's class by its name, among those that are already imported."""

import difflib
import sys
from collections.abc import Mapping
from typing import TypeVar

from open_spiel_vec.errors import UsageError

_Base = TypeVar("_Base")


def _is_replaced(cls: type) -> bool:
    """As when a notebook's cell has been run again."""
    now = getattr(sys.modules.get(cls.__module__), cls.__qualname__, cls)
    return now is not cls and isinstance(now, type) and now.__name__ == cls.__name__


def of_users(base: type[_Base]) -> list[type[_Base]]:
    found, waiting = [], base.__subclasses__()
    while waiting:
        waiting += (cls := waiting.pop(0)).__subclasses__()
        if cls.__module__.partition(".")[0] != "open_spiel_vec" and not _is_replaced(cls):
            found.append(cls)
    return list(dict.fromkeys(found))


def name_of(cls: type[_Base], built_in: Mapping[str, type[_Base]]) -> str:
    if cls.__name__ in built_in and cls is not built_in[cls.__name__]:
        raise UsageError(f"{cls.__name__!r} is a built-in name, so give your class another")
    return next((name for name, each in built_in.items() if each is cls), cls.__name__)


def find(
    what: str, given: object, base: type[_Base], built_in: Mapping[str, type[_Base]]
) -> type[_Base]:
    """`given` is a subclass or a name, and `what` is the argument that takes it."""
    if isinstance(given, type) and issubclass(given, base):
        return given
    if not isinstance(given, str):
        kind = " or ".join([f"selfplay.{base.__name__}"] if what == "network" else built_in)
        raise UsageError(f"{what} must be a name, or a subclass of {kind}, not {given!r}")
    if given in built_in:
        return built_in[given]
    imported = of_users(base)
    matches = [cls for cls in imported if cls.__name__ == given]
    if len(matches) == 1:
        return matches[0]
    if matches:
        places = ", ".join(f"{cls.__module__}.{cls.__qualname__}" for cls in matches)
        raise UsageError(
            f"several imported classes are named {given!r}: {places}. Pass yours as {what}=."
        )
    close = difflib.get_close_matches(given, [*built_in, *(x.__name__ for x in imported)], 1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise UsageError(
        f"no {what} named {given!r} is built in or imported. {hint}The built-in ones are "
        f"{', '.join(built_in)}. For your own, import its module, pass --import=FILE, or pass the "
        f"class as {what}=."
    )
