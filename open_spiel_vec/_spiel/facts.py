"""The facts of a loaded game: its own record, with those of every game inside it."""

import itertools
from typing import NamedTuple

import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters, State
from open_spiel_vec._spiel import board_tables, loading, parameters
from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec._spiel.catalog.known_games import Record
from open_spiel_vec._spiel.own_game import OwnGame
from open_spiel_vec._spiel.parameters import record_of
from open_spiel_vec.errors import UnsupportedGameError


def is_written_in_python(game_or_state: Game | State) -> bool:
    return type(game_or_state).__module__.partition(".")[0] != "pyspiel"


def is_mean_field(game: Game) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD)


def is_simultaneous(game: Game) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS)


def seed_parameter(level: Parameters) -> str | None:
    if "name" not in level:
        return None
    return record_of(level).seed({**parameters.listed_defaults(level["name"]), **level})


def with_seed(params: Parameters, seed: int) -> Parameters:
    seeded = {k: with_seed(v, seed) if isinstance(v, dict) else v for k, v in params.items()}
    if name := seed_parameter(params):
        seeded[name] = seed
    return seeded


def _own_record(game: Game, params: Parameters) -> Record:
    record = record_of(params)
    if isinstance(game, OwnGame):
        return known_games.OWN_BINARY if game.is_binary else known_games.OWN
    if is_written_in_python(game):  # A user's class may borrow a name.
        is_bundled = type(game).__module__.startswith("open_spiel.") and not record.is_cpp
        return record if is_bundled else known_games.UNKNOWN
    if isinstance(game, pyspiel.NormalFormGame):
        return known_games.PAYOFF_TABLE._replace(is_thread_safe=record.is_thread_safe)
    return record if record.is_cpp else known_games.UNKNOWN_CPP


class Facts(NamedTuple):
    own: Record
    records: list[Record]
    """Its own, and then those of the games inside it."""
    is_all_cpp: bool
    takes_seed: bool
    hides_randomness: bool
    """The Game holds a generator, so that its episodes depend on those before them."""
    is_thread_safe: bool
    wants_own_process: bool
    """Even making a state to try it could hang this process or harm another pool."""

    def has_observer(self, kind: str) -> bool:
        return any(record.observer == kind for record in self.records)


def _lacks_room(level: Parameters, record: Record) -> bool:
    if not record.largest_board:
        return False
    name, size = level["name"], parameters.with_defaults(level)["board_size"]
    if size > record.largest_board:
        raise UnsupportedGameError(
            f"OpenSpiel's {name} loses cells on a board larger than {record.largest_board}"
        )
    return not board_tables.has_room(name, size, record.largest_board)


@loading.once_a_game
def of(game: Game) -> Facts:
    """Comes before any state is made. Raises UnsupportedGameError if one could be fatal."""
    params, *inner = loading.levels(loading.parameters(game))
    records = [_own_record(game, params), *map(record_of, inner)]
    levels = list(zip([params, *inner], records, strict=True))
    for level, record in levels:
        parameters.refuse_if_fatal(level, record)
    is_confined = any(itertools.starmap(_lacks_room, levels))
    own = {**game.get_type().parameter_specification, **params}
    takes_seed = any(map(seed_parameter, [own, *inner]))
    hides_randomness = takes_seed or any(record.remembers_endings for record in records)
    return Facts(
        own=records[0],
        records=records,
        is_all_cpp=all(record.is_cpp for record in records),
        takes_seed=takes_seed,
        hides_randomness=hides_randomness,
        is_thread_safe=all(record.is_thread_safe for record in records) and not hides_randomness,
        wants_own_process=is_confined or any(each.may_spin or each.one_size for each in records),
    )


def why_badly_wrapped(game: Game) -> str:
    for level in loading.levels(loading.parameters(game)) if loading.can_load_again(game) else ():
        check, inner = record_of(level).why_cannot_wrap, level.get("game")
        if check and inner and (reason := check(loading.from_parameters(inner))):
            return f"{level['name']} {reason}"
    return ""


def check_globals(game: Game) -> None:
    """Refuses a game whose states would corrupt those of other games in this process."""
    for level in map(parameters.with_defaults, loading.levels(loading.parameters(game))):
        record, name, size = record_of(level), level["name"], level.get("board_size", 0)
        if _lacks_room(level, record):
            raise UnsupportedGameError(
                f"OpenSpiel's {name} keeps its boards in globals, and a state of size {size} would "
                f"break those that this process made before its first pool of {name}. Make that "
                f"pool first, or let spawned workers play it: use backend='process'."
            )
        # The shape is that of the first board whose shape anyone in this process asked for.
        if record.one_size and size != (
            first := loading.from_parameters(level).observation_tensor_shape()[1]
        ):
            raise UnsupportedGameError(
                f"OpenSpiel's {name} keeps its board in globals, and this process has used size "
                f"{first}, so it cannot hold a state of size {size}. Spawned workers can play it: "
                f"use backend='process'."
            )
