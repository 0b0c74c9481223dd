"""Completes and checks the parameters of one game, leaving aside any game inside it."""

import pyspiel

from open_spiel_vec._core.protocols import Parameters
from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec._spiel.catalog.known_games import Record
from open_spiel_vec.errors import UnsupportedGameError

_listed: dict[str, Parameters] = {}


def record_of(level: Parameters) -> Record:
    return known_games.RECORDS.get(level["name"], known_games.UNKNOWN)


def listed_defaults(name: str) -> Parameters:
    if name not in _listed:
        for kind in pyspiel.registered_games():
            if kind.short_name == name:
                _listed[name] = dict(kind.parameter_specification)
    return _listed.get(name, {})


def with_defaults(level: Parameters, record: Record | None = None) -> Parameters:
    """A wrapper shows only those parameters of the game inside it that were typed."""
    listed = {**listed_defaults(level["name"]), **level}
    return {**listed, **(record or record_of(level)).hidden_defaults(listed), **level}


def refuse_if_fatal(level: Parameters, record: Record) -> None:
    if not record.why_fatal:
        return
    listed = listed_defaults(level["name"])
    if any(type(level.get(key, value)) is not type(value) for key, value in listed.items()):
        return  # OpenSpiel refuses a wrong type itself.
    if reason := record.why_fatal(with_defaults(level, record)):
        raise UnsupportedGameError(
            f"OpenSpiel's {level['name']} would crash or hang with these parameters: {reason}"
        )
