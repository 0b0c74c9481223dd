"""Chess in the words of UCI, and our side of a talk with such an engine."""

import re
from collections.abc import Mapping

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._outside.process import Process

LIMITS = ("nodes", "depth", "movetime")
_DEFAULT_LIMIT = "movetime 100"


def is_960(game: pyspiel.Game) -> bool:
    return bool(game.get_parameters()["chess960"])


def name_of(state: pyspiel.State, action: int) -> str:
    board = state.board()
    return str(pyspiel.chess.action_to_move(action, board).to_lan(is_960(state.get_game()), board))


def legal_moves(state: pyspiel.State) -> dict[str, int]:
    return {name_of(state, action): action for action in state.legal_actions()}


def moves_of(state: pyspiel.State) -> list[str]:
    """Those that lead from `state.start_fen()` to it."""
    replayed, names = state.get_game().new_initial_state(state.start_fen()), []
    for move in state.full_history():
        if move.player >= 0:
            names.append(name_of(replayed, move.action))
            replayed.apply_action(move.action)
    return names


def _plain(option: str) -> str:
    return option.replace("_", " ").lower()


def _setting(offered: Mapping[str, tuple[str, str]], name: str, value: object) -> str:
    """Engines ignore what they do not understand, and would then play at full strength."""
    if _plain(name) not in offered:
        names = ", ".join(theirs for theirs, _ in offered.values())
        raise UsageError(f"the engine has no option {name!r}. It has: {names or 'none'}")
    (name, kind), text = offered[_plain(name)], str(value)
    fits = text.isprintable()
    if kind.startswith("check"):
        fits = (text := text.lower()) in ("true", "false")
    elif kind.startswith("combo"):
        fits = text.lower() in kind.lower().split(" var ")[1:]
    elif span := re.match(r"spin .*min (-?\d+) max (-?\d+)", kind):
        fits = bool(re.fullmatch(r"-?\d+", text)) and int(span[1]) <= int(text) <= int(span[2])
    if not fits:
        raise UsageError(f"the engine's option {name!r} is of type {kind}, so it is not {value!r}")
    return f"setoption name {name} value {text}"


class UciClient:
    def __init__(self, process: Process, game: pyspiel.Game, options: Mapping[str, object]) -> None:
        self._process = process
        limits = " ".join(f"{name} {options[name]}" for name in LIMITS if name in options)
        self._go = f"go {limits or _DEFAULT_LIMIT}"
        own = {name: value for name, value in options.items() if name not in LIMITS}
        own |= {"UCI_Chess960": True} if is_960(game) else {}
        with process.deadline():
            process.send("uci")
            lines = [
                re.match("option name (.+?) type (.*)", x) for x in iter(process.read, "uciok")
            ]
            offered = {_plain(found[1]): (found[1], found[2]) for found in lines if found}
            process.send(*(_setting(offered, *each) for each in own.items()), "isready")
            self._wait_for("readyok")

    def _wait_for(self, word: str) -> list[str]:
        while (words := self._process.read().split())[:1] != [word]:
            pass
        return words[1:]

    def move(self, state: pyspiel.State, seed: int) -> int:
        moves = moves_of(state)
        position = " ".join(["position fen", state.start_fen(), *["moves"] * bool(moves), *moves])
        with self._process.deadline():
            self._process.send("ucinewgame", "isready")
            self._wait_for("readyok")
            self._process.send(position, self._go)
            name = "".join(self._wait_for("bestmove")[:1])
        if (action := legal_moves(state).get(name.lower())) is None:
            self._process.fail(f"played {name!r}, which is illegal in {state}")
        return action
