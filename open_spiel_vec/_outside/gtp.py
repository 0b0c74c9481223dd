"""Our side of a talk with an engine for go or hex."""

import itertools
from pathlib import Path

import pyspiel

from open_spiel_vec._outside.process import Process
from open_spiel_vec._outside.stones import COLOURS, Board

_CLEAN_UP = "kgs-genmove_cleanup"
_GNU_GO_RULES = ["--chinese-rules", "--positional-superko"]


def with_our_rules(command: list[str]) -> list[str]:
    """GNU Go has no command for the rules, only flags."""
    is_gnu_go = Path(command[0]).stem == "gnugo"
    return [command[0], *_GNU_GO_RULES * is_gnu_go, *command[1:]]


def repeating(board: Board, state: pyspiel.State) -> set[int]:
    """The moves that would bring back an earlier board of this game of go."""
    if not any(state.child(action).is_terminal() for action in state.legal_actions()[:-1]):
        return set()
    start = board.game.new_initial_state()
    states = itertools.accumulate(state.history(), pyspiel.State.child, initial=start)
    return board.repeating(state, {frozenset(board.stones(each)) for each in states})


class GtpClient:
    def __init__(self, process: Process, game: pyspiel.Game) -> None:
        self._process, self._board = process, (board := Board(game))
        with process.deadline():
            self._known = self._ask("list_commands").split()
            self._ask(" ".join(["boardsize", *map(str, board.size)]))
            if board.is_go and "kgs-rules" in self._known:
                self._ask("kgs-rules chinese")

    def _ask(self, *commands: str) -> str:
        """The answer to the last one."""
        self._process.send(*commands)
        for command in commands:
            while not (first := self._process.read()).startswith(("=", "?")):
                pass  # Some engines print a banner.
            if first.startswith("?"):
                self._process.fail(f"refused `{command}`")
            answer = "\n".join([first[1:], *iter(self._process.read, "")])
        return answer.strip()

    def _generate(self, command: str, state: pyspiel.State, seed: int) -> str:
        board, history = self._board, [(x.player, x.action) for x in state.full_history()]
        with self._process.deadline():
            return self._ask(
                "clear_board",
                # OpenSpiel gives White a point for each handicap stone.
                *[f"komi {board.komi + len(board.handicap):g}"] * board.is_go,
                *(f"play {COLOURS[x]} {board.names[at]}" for x, at in board.handicap + history),
                *[f"set_random_seed {seed}"] * ("set_random_seed" in self._known),
                f"{command} {COLOURS[state.current_player()]}",
            ).lower()

    def move(self, state: pyspiel.State, seed: int) -> int | None:
        name = self._generate("genmove", state, seed)
        if name == "pass" and _CLEAN_UP in self._known:  # OpenSpiel counts dead stones as alive.
            name = self._generate(_CLEAN_UP, state, seed)
        if name == "resign":
            return None
        if (action := self._board.actions.get(name)) not in state.legal_actions():
            self._process.fail(
                f"played {name!r} as move {state.move_number() + 1}, which is illegal"
            )
        return action
