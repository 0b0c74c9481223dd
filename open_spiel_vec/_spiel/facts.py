"""The facts of a loaded game: its own record, with those of every game inside it."""

import functools
from typing import NamedTuple

import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters, State
from open_spiel_vec._spiel import loading
from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec._spiel.catalog.known_games import Record
from open_spiel_vec.errors import UnsupportedGameError


def is_written_in_python(game_or_state: Game | State) -> bool:
    return type(game_or_state).__module__.partition(".")[0] != "pyspiel"


def is_mean_field(game: Game) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD)


def is_simultaneous(game: Game) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS)


@functools.cache
def _defaults(name: str) -> Parameters:
    kinds = [kind for kind in pyspiel.registered_games() if kind.short_name == name]
    return dict(kinds[0].parameter_specification) if kinds else {}


def with_defaults(level: Parameters) -> Parameters:
    """A wrapper shows only those parameters of the game inside it that were typed."""
    return {**_defaults(level["name"]), **level}


def _record(level: Parameters) -> Record:
    return known_games.RECORDS.get(level["name"], known_games.UNKNOWN)


def seed_parameter(level: Parameters) -> str | None:
    return _record(level).seed(with_defaults(level)) if "name" in level else None


def with_seed(params: Parameters, seed: int) -> Parameters:
    seeded = {k: with_seed(v, seed) if isinstance(v, dict) else v for k, v in params.items()}
    if name := seed_parameter(params):
        seeded[name] = seed
    return seeded


def _own_record(game: Game, params: Parameters) -> Record:
    record = _record(params)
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


@loading.once_a_game
def of(game: Game) -> Facts:
    params, *inner = loading.levels(loading.parameters(game))
    records = [_own_record(game, params), *map(_record, inner)]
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
        wants_own_process=any(record.may_spin or record.one_size for record in records),
    )


def why_badly_wrapped(game: Game) -> str:
    for level in loading.levels(loading.parameters(game)) if loading.can_load_again(game) else ():
        check, inner = _record(level).why_cannot_wrap, level.get("game")
        if check and inner and (reason := check(loading.from_parameters(inner))):
            return f"{level['name']} {reason}"
    return ""


def check_globals(game: Game) -> None:
    """Refuses a game whose states would corrupt those of other games in this process."""
    for level in map(with_defaults, loading.levels(loading.parameters(game))):
        record, name, size = _record(level), level["name"], level.get("board_size", 0)
        if record.largest_board and size > record.largest_board:
            raise UnsupportedGameError(
                f"OpenSpiel's {name} loses cells on a board larger than {record.largest_board}"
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


def _reserve_global_tables() -> None:
    """Growing them breaks every state that exists, so it is done once, before there are any."""
    for name, record in known_games.RECORDS.items():
        if record.largest_board:
            pyspiel.load_game(name, {"board_size": record.largest_board}).new_initial_state()


_reserve_global_tables()
