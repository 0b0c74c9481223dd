"""JSON lines: our own format, for any game."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pyspiel

from open_spiel_vec._outside.records import Ending, Entry, Record, Recorded
from open_spiel_vec._spiel import games
from open_spiel_vec._system.extras import needs_extra

_VERSION = 1
_LISTS = {"actions": (int,), "players": (str,), "returns": (int, float)}


def split(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def parse(text: str) -> Entry:
    try:
        facts = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is no line of JSON: {error}") from None
    if not (isinstance(facts, dict) and isinstance(facts.get("game"), str) and "actions" in facts):
        raise ValueError("it must be an object with a `game` and its `actions`")
    if (version := facts.get("version", _VERSION)) != _VERSION:
        raise ValueError(f"its version is {version!r}, and this release reads {_VERSION}")
    if facts.setdefault("ending", "rules") not in get_args(Ending):
        raise ValueError(f"its `ending` must be one of {get_args(Ending)}")
    for name, kinds in _LISTS.items():
        if not isinstance(x := facts.setdefault(name, []), list) or set(map(type, x)) - set(kinds):
            raise ValueError(f"its `{name}` must be a list of {kinds[-1].__name__}")
    return Entry(facts["game"], lambda game: _replay(facts, game))


def _start(game: pyspiel.Game, fen: object) -> pyspiel.State:
    state = game.new_initial_state()
    if fen is None or game.get_type().short_name != "chess":
        return state
    if not state.is_chance_node() and fen == str(state):
        return state
    with needs_extra("chess"):
        from open_spiel_vec._outside import pgn
    return pgn.as_state(pgn.board_of(str(fen)), game)


def _play(state: pyspiel.State, actions: list[int]) -> None:
    """OpenSpiel checks no action, and may crash on an illegal one."""
    done = 0
    while done < len(actions):
        if state.is_terminal():
            raise ValueError(f"it goes on after the game's end, at action {done + 1}")
        if state.is_simultaneous_node():
            seats = range(state.num_players())
            allowed = [state.legal_actions(seat) or [-1, 0] for seat in seats]
        elif state.is_chance_node():
            allowed = [[outcome for outcome, _ in state.chance_outcomes()]]
        else:
            allowed = [state.legal_actions()]
        if len(turn := actions[done : done + len(allowed)]) < len(allowed):
            raise ValueError("its last turn lacks the action of a seat")
        for action, legal in zip(turn, allowed, strict=True):
            done += 1
            if action not in legal:
                raise ValueError(f"its action {done}, which is {action}, is illegal")
        if state.is_simultaneous_node():
            state.apply_actions(turn)
        else:
            state.apply_action(*turn)


def _replay(facts: dict[str, Any], game: pyspiel.Game) -> Recorded:
    if facts["game"] != str(game) and not games.are_same(games.load(facts["game"]), game):
        raise ValueError(f"it is a game of {facts['game']}, and not of {game}")
    start, seats = _start(game, facts.get("fen")), game.num_players()
    if {len(facts["players"]), len(facts["returns"])} - {0, seats}:
        raise ValueError(
            f"its `players` and `returns` must have an entry for each of {seats} seats"
        )
    if not all(abs(each) < 1e300 for each in facts["returns"]):
        raise ValueError("its `returns` must be finite")
    _play(state := start.clone(), facts["actions"])
    returns = [float(x) for x in facts["returns"] if facts["ending"] != "cut"] or None
    if state.is_terminal() and facts["ending"] == "rules":
        pairs = zip(returns or (), state.returns(), strict=False)
        if not all(math.isclose(*pair, rel_tol=1e-4, abs_tol=1e-4) for pair in pairs):
            raise ValueError(f"its actions lead to the returns {state.returns()}, not {returns}")
        returns = state.returns()
    players = facts["players"] or [""] * seats
    return Recorded(start, facts["actions"], state, players, returns, facts["ending"])


def write(record: Record) -> str:
    state, game = record.state, record.state.get_game()
    start = {"fen": state.start_fen()} if game.get_type().short_name == "chess" else {}
    moves = [x.action for x in state.full_history() if x.player >= 0] if start else state.history()
    facts = {"version": _VERSION, "game": str(game), "players": record.players}
    facts |= {"returns": record.returns, "ending": record.ending, **start, "actions": moves}
    return json.dumps(facts) + "\n"
