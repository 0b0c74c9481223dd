"""The games of a file as a page."""

import base64
import json
import os
import time
import zlib

import pyspiel

from open_spiel_vec import UsageError, VecError, _judging, _outside
from open_spiel_vec._pages import page
from open_spiel_vec._pages.adviser import Adviser
from open_spiel_vec._pages.positions import Course
from open_spiel_vec._system import arguments
from open_spiel_vec.search._effort import Effort

_MOST_SECONDS = 10
_MOST_BYTES = 20_000_000
_MOST_NOTES = 20


def _course(recorded: _outside.Recorded, adviser: Adviser | None) -> Course:
    state, done = recorded.start.clone(), 0
    course = Course(state.get_game())
    while done < len(recorded.actions):
        is_joint = state.is_simultaneous_node()
        actions = recorded.actions[done : done + (state.num_players() if is_joint else 1)]
        if not state.is_chance_node():
            position = course.reach(state)
            course.leave(state, actions)
            if adviser:
                position.advice = {
                    x["seat"]: adviser.advise(state, x["seat"], [x["id"]]) for x in position.moves
                }
        if is_joint:
            state.apply_actions(actions)
        else:
            state.apply_action(*actions)
        done += len(actions)
    course.reach(state)
    return course


class _Collection:
    def __init__(self, adviser: Adviser | None) -> None:
        self._adviser = adviser
        self.games: list[dict[str, object]] = []
        self.faults: list[str] = []
        self.size = 0

    def add(self, number: int, recorded: _outside.Recorded) -> None:
        game = recorded.start.get_game()
        try:
            if self._adviser:
                self._adviser.sit(game)
            course = _course(recorded, self._adviser)
        except (VecError, pyspiel.SpielError) as error:
            if not (self._adviser and self.games):  # Then it is the player that does not fit.
                raise
            self.faults.append(f"No opinion on {recorded.place}: {error}")
            course = _course(recorded, None)
        # The page unpacks only the game that it shows.
        packed = base64.b64encode(zlib.compress(json.dumps(course.every_view(True)).encode()))
        heading = page.heading(game, recorded.players, recorded.returns, recorded.result)
        self.games.append(heading | {"number": number, "packed": packed.decode()})
        self.size += len(packed)


def view(
    file: str | os.PathLike[str],
    player: _judging.PlayerArgument = None,
    *,
    first: int = 1,
    count: int | None = None,
    search: bool | None = None,
    simulations: int | None = None,
    seconds: float | None = None,
) -> page.Page:
    """The games of a file as one page, which a notebook shows inline.

    Args:
        file: A .jsonl, .pgn or .sgf file. Its bad games are named in the page's `notes`.
        player: Each position then shows this player's probabilities, and its value if it has one.
        first: The number of the game to begin with, from 1.
        count: How many games to read. By default, as many as take 10 seconds and 20 MB.
        search: The player is a run, and searches with its network. `seconds` implies it.
        simulations: For each position of a search. By default 100, or what `seconds` allow.
        seconds: The time for each position of a search.

    Raises:
        UsageError: An argument is wrong, or no game can be read.
        CheckpointError: The player is no run of that game.
    """
    first = arguments.integer("first", first, 1)
    count = None if count is None else arguments.integer("count", count, 1)
    effort = Effort.checked(simulations, seconds)
    resolved = _judging.resolve(player, "the player", effort)
    _judging.with_manner(resolved, None, search, effort)
    with Adviser(resolved) as adviser:
        found, notes, number = _Collection(None if player is None else adviser), [], 0
        deadline = time.monotonic() + _MOST_SECONDS
        for number, each in enumerate(_outside.read_games(file, skip=first - 1), first):
            is_full = time.monotonic() > deadline or found.size > _MOST_BYTES
            if number == first + count if count else is_full and number > first:
                notes = [
                    f"The page has games {first} to {number - 1} of {file}. "
                    f"More follow, from --first={number}."
                ]
                break
            if isinstance(each, _outside.Fault):
                found.faults.append(f"Left out {each.place}: {each.cause}")
            else:
                found.add(number, each)
    notes += found.faults[:_MOST_NOTES]
    if len(found.faults) > _MOST_NOTES:
        notes.append(f"There are {len(found.faults) - _MOST_NOTES:,} more such games.")
    if not number:
        raise UsageError(f"{file} has fewer than {first} games")
    if not found.games:
        raise UsageError("\n".join([f"no game of {file} can be shown.", *notes]))
    data = {"games": found.games, "notes": notes, "adviser": adviser.name}
    return page.Page(page.assemble(data), notes)
