"""Keeps OpenSpiel from moving a table of boards while any state points into it.

havannah and y each have such a table, which grows, and so moves, when the first state of a larger
board is made. If no state exists when we first meet the game, the table is grown once and for all.
Otherwise this process is kept to the boards that the table already holds.
"""

import gc
import sys
import traceback

import pyspiel

from open_spiel_vec._core.protocols import State
from open_spiel_vec._spiel import loading, parameters

_room: dict[str, int] = {}


def _count_states() -> int:
    """The collector does not list these objects, but each holds one reference to their class."""
    others = gc.get_referents(*gc.get_referrers(pyspiel.State))
    listed = sum(each is pyspiel.State for each in others)
    del others
    return sys.getrefcount(pyspiel.State) - listed - 1


def _find_states() -> list[State]:
    """Those that a container or a variable holds."""
    held = gc.get_referents(*gc.get_objects())
    for top in sys._current_frames().values():
        for frame, _ in traceback.walk_stack(top):
            held += frame.f_locals.values() if frame.f_globals is not globals() else ()
    return list({id(each): each for each in held if type(each) is pyspiel.State}.values())


def _sizes_in_use(name: str, wanted: int) -> list[int]:
    """A state that exists but cannot be found is taken to have the size that is wanted."""
    count = _count_states()
    found = _find_states() if count else []
    games = {id(game): game for game in (state.get_game() for state in found)}.values()
    levels = (level for game in games for level in loading.levels(loading.parameters(game)))
    sizes = [parameters.with_defaults(x)["board_size"] for x in levels if x["name"] == name]
    return sizes or [wanted] * (count > len(found) and name not in _room)


def has_room(name: str, size: int, largest: int) -> bool:
    """Whether this process can make states of that size, and break none that exist."""
    if size > _room.get(name, 0):
        if sizes := _sizes_in_use(name, size):
            _room[name] = max(*sizes, _room.get(name, 0))
        elif name not in _room:
            _room[name] = largest
        pyspiel.load_game(name, {"board_size": _room[name]}).new_initial_state()
    return size <= _room[name]
