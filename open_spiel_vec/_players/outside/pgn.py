"""PGN, EPD and FEN. Only this file imports python-chess, which is under the GPL."""

import datetime
import io
import re
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn
import pyspiel

from open_spiel_vec._players.outside import uci
from open_spiel_vec._players.outside.files import Record


def _start(board: chess.Board, game: pyspiel.Game) -> pyspiel.State:
    """OpenSpiel does not check a position, and may crash on an impossible one."""
    if board.uci_variant != "chess" or (board.chess960 and not uci.is_960(game)):
        raise ValueError(f"it is of another variant than {game}")
    board.chess960 = uci.is_960(game)
    board.castling_rights = board.clean_castling_rights()
    board.ep_square = board.ep_square if board.has_pseudo_legal_en_passant() else None
    if status := board.status():
        faults = ", ".join(str(each.name).lower().replace("_", " ") for each in status)
        raise ValueError(f"the position is impossible: {faults}")
    if board.fen() == chess.STARTING_FEN and not board.chess960:
        return game.new_initial_state()
    board.halfmove_clock = min(board.halfmove_clock, 100)
    board.fullmove_number = min(board.fullmove_number, 10**6)
    return game.new_initial_state(board.fen(shredder=board.chess960, en_passant="xfen"))


def from_fen(text: str, game: pyspiel.Game) -> pyspiel.State:
    """FEN, or EPD with any operations. Raises ValueError."""
    if len(words := text.split()) < 4:
        raise ValueError(f"{text.strip()!r} is no FEN or EPD")
    counters = re.match(r"\d+( \d+)?", " ".join(words[4:]))
    board = chess.Board(" ".join([*words[:4], counters[0] if counters else ""]).replace(";", ""))
    for name, field in (("hmvc", "halfmove_clock"), ("fmvn", "fullmove_number")):
        if found := re.search(rf"\b{name} (\d+)", text):
            setattr(board, field, int(found[1]))
    return _start(board, game)


class _MainLine(chess.pgn.BaseVisitor[pyspiel.State]):
    def __init__(self, game: pyspiel.Game) -> None:
        self._game, self._place = game, "its tags"
        self._state: pyspiel.State | None = None
        self._is_empty = True

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self._is_empty = False

    def visit_board(self, board: chess.Board) -> None:
        self._state = self._state or _start(board.copy(), self._game)

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def begin_parse_san(self, board: chess.Board, san: str) -> None:
        self._place = f"move {board.fullmove_number}{'.' if board.turn else '...'} {san}"

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        assert self._state
        self._is_empty, name = False, board.uci(move, chess960=uci.is_960(self._game))
        if (action := uci.legal_moves(self._state).get(name)) is None:
            fault = "the game is already over" if self._state.is_terminal() else "it is illegal"
            raise ValueError(f"at {self._place}, {fault}")
        self._state.apply_action(action)

    def handle_error(self, error: Exception) -> None:
        raise ValueError(f"at {self._place}, {error}")

    def result(self) -> pyspiel.State:
        assert self._state
        if self._is_empty:
            raise ValueError("it has neither tags nor moves")
        if self._state.is_terminal():
            raise ValueError(f"it ends at {self._place}, and an opening must leave a move to play")
        return self._state


def read(path: Path, game: pyspiel.Game) -> Iterator[pyspiel.State]:
    # Only names and comments go beyond ASCII, and neither is used.
    lines = io.StringIO(path.read_text("utf-8-sig", errors="replace"))
    if path.suffix.lower() == ".pgn":
        yield from iter(lambda: chess.pgn.read_game(lines, Visitor=lambda: _MainLine(game)), None)
    else:
        yield from (from_fen(x, game) for x in lines if x.strip() and not x.startswith("#"))


def write(record: Record) -> str:
    board = chess.Board(record.state.start_fen(), chess960=uci.is_960(record.state.get_game()))
    for move in uci.moves_of(record.state):
        board.push_uci(move)
    game, white = chess.pgn.Game.from_board(board), record.returns[1]
    result = "1-0" if white > 0 else "0-1" if white < 0 else "1/2-1/2"
    names = [re.sub(r'["\\\n]', "'", name.replace("\\", "/")) for name in record.players]
    game.headers.update(Date=f"{datetime.date.today():%Y.%m.%d}", Black=names[0], White=names[1])
    game.headers["Result"] = "*" if record.ending == "cut" else result
    return f"{game.accept(chess.pgn.StringExporter())}\n\n"
