"""Why some parameters would kill or hang the process. Each check gets all of a game's."""

import math
import re
from collections.abc import Callable

from open_spiel_vec._core.protocols import Parameters

Limit = Callable[[Parameters], str]
"""Gives "" for parameters that are safe."""

_LONGEST_LIST = 2**24


def _outside(params: Parameters, **spans: tuple[int, float]) -> str:
    for name, (low, high) in spans.items():
        if not low <= params[name] <= high:
            span = f"from {low} to {high}" if high < math.inf else f"at least {low}"
            return f"{name} must be {span}"
    return ""


def at_least(**lowest: int) -> Limit:
    return lambda params: _outside(params, **{k: (low, math.inf) for k, low in lowest.items()})


def _too_many(count: float, what: str) -> str:
    return f"it would list more than {_LONGEST_LIST:,} {what}" * (count > _LONGEST_LIST)


def blotto(params: Parameters) -> str:
    coins, gaps = max(params["coins"], 0), params["fields"] - 1
    return at_least(fields=1)(params) or _too_many(math.comb(coins + gaps, gaps), "actions")


def go_fish(params: Parameters) -> str:
    deals_as_usual = params["initial_cards"] == -1
    return at_least(players=1, initial_cards=-1 if deals_as_usual else 1)(params)


def hanabi(params: Parameters) -> str:
    spans = {"players": (2, 5), "colors": (1, 5), "ranks": (1, 5), "hand_size": (1, math.inf)}
    deck = params["colors"] * max(3, 2 * params["ranks"])
    is_short = params["players"] * params["hand_size"] > deck
    return _outside(params, **spans) or f"its {deck} cards cannot fill the hands" * is_short


def hex_board(params: Parameters) -> str:
    is_tall = params.get("plain_obs_tensor") and params["num_rows"] > params["num_cols"]
    return "plain_obs_tensor needs at least as many columns as rows" if is_tall else ""


def negotiation(params: Parameters) -> str:
    return _outside(params, num_items=(1, 9))


def stones_and_gems(params: Parameters) -> str:
    """An agent in the first or last row reads and writes the memory beyond it."""
    exits_and_walls = {7, 8, 9, *range(18, 23)}
    rows = params["grid"].split("\n")[1:]
    edges = map(int, re.findall(r"\d+", " ".join(rows[:1] + rows[-1:])))
    is_closed = exits_and_walls.issuperset(edges)
    return "" if is_closed else "the grid's first and last rows must hold only walls and exits"


def universal_poker(params: Parameters) -> str:
    """It goes on with a null pointer when its poker library refuses a game."""

    def numbers(name: str) -> list[int]:
        found = re.match(r"(\s*\d+)*", params[name])  # The library stops at the first other word.
        return list(map(int, found[0].split())) if found else []

    spans = {"numPlayers": (2, 10), "numRounds": (1, 4), "numHoleCards": (1, 3)}
    if reason := _outside(params, **spans, numSuits=(1, 4), numRanks=(1, 13)):
        return reason
    players, rounds = params["numPlayers"], params["numRounds"]
    is_limit = params["betting"] == "limit"
    blinds, stacks = numbers("blind"), [] if is_limit else numbers("stack")
    board = numbers("numBoardCards")[:rounds]
    dealt = players * params["numHoleCards"] + sum(board)
    faults = {
        "limit betting seats at most 4 players": is_limit and players > 4,
        "stack needs a number for each player": 0 < len(stacks) < players,
        "blind needs a number for each player": len(blinds) < players,
        "a blind exceeds its stack": any(b > s for b, s in zip(blinds, stacks, strict=False)),
        "raiseSize needs a number for each round": is_limit and len(numbers("raiseSize")) < rounds,
        f"firstPlayer must hold numbers from 1 to {players}": not all(
            1 <= first <= players for first in numbers("firstPlayer")[:rounds]
        ),
        "numBoardCards needs a number for each round": len(board) < rounds,
        "the board holds at most 7 cards": sum(board) > 7,
        "the deck is too small": dealt > params["numSuits"] * params["numRanks"],
    }
    return next((fault for fault, is_present in faults.items() if is_present), "")


def yacht(params: Parameters) -> str:
    return _too_many(params["dice_sides"] ** min(max(params["num_dice"], 0), 64), "rolls")
