"""What makes two sets of a game's parameters mean the same. Each function gets all parameters."""

import re
from collections.abc import Callable

from open_spiel_vec._core.protocols import Parameters

Amendment = Callable[[Parameters], Parameters]
"""Gives new values for some of the parameters."""

_FIRST_BOARDS = {
    4: "r1kr/pppp/PPPP/R1KR w - - 0 1",
    8: "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
}


def nothing(params: Parameters) -> Parameters:
    return {}


def square_board(params: Parameters) -> Parameters:
    return dict.fromkeys(("num_rows", "num_cols"), params["board_size"])


def moves_per_point(count: int) -> Amendment:
    return lambda params: {"max_game_length": count * params["board_size"] ** 2}


def first_board(params: Parameters) -> Parameters:
    return {"fen": _FIRST_BOARDS.get(params["board_size"], "")}


def walls(params: Parameters) -> Parameters:
    return {"wall_count": params["board_size"] ** 2 // 8}


def standard_hanabi(params: Parameters) -> Parameters:
    return {
        "players": 2,
        "colors": 5,
        "ranks": 5,
        "hand_size": 5 if params["players"] < 4 else 4,
        "max_information_tokens": 8,
        "max_life_tokens": 3,
        "observation_type": "card_knowledge",
    }


def unused(*names: str) -> Amendment:
    """The game ignores these, or reads them only in place of others."""
    return lambda params: dict.fromkeys(names, "unused")


def lists_of_numbers(*names: str) -> Amendment:
    """Text in which only the numbers count, and not how they are written."""

    def numbers(text: str) -> str:
        found = re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", text)
        return " ".join(repr(float(number)) for number in found)

    return lambda params: {name: numbers(params[name]) for name in names}


def goofspiel(params: Parameters) -> Parameters:
    return {"num_turns": params["num_cards"]} if params["num_turns"] == -1 else {}


def go_fish(params: Parameters) -> Parameters:
    usual = 7 if params["players"] == 2 else 5
    return {"initial_cards": usual} if params["initial_cards"] == -1 else {}


def universal_poker(params: Parameters) -> Parameters:
    lists = ("blind", "firstPlayer", "maxRaises", "numBoardCards", "raiseSize", "stack")
    ignored = unused("raiseSize") if params["betting"] == "nolimit" else nothing
    return {**lists_of_numbers(*lists)(params), **ignored(params)}
