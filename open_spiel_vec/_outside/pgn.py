"""PGN, EPD and FEN. It imports python-chess, which is under the GPL."""

import datetime
import re
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn
import pyspiel

from open_spiel_vec._outside import uci
from open_spiel_vec._outside.files import Record

_TOKEN = re.compile(
    r"""\{[^}]*\} | ;.* | ^%.* | \$\d+ | \d+\s*\.+ | [(){\ufeff]
    | \[\s*(?P<tag>\w+)\s*"(?P<value>.*?)"\s*\] | (?P<word>[^\s(){;$]+)""",
    re.MULTILINE | re.VERBOSE,
)
_RESULTS = ("1-0", "0-1", "1/2-1/2", "½-½", "*")
_SIGN = re.compile(r"(?!--)[-+=/!?.…±∓∞⩲⩱]+|e\.p\.|N")  # Of an annotator.


def as_state(board: chess.Board, game: pyspiel.Game) -> pyspiel.State:
    """OpenSpiel does not check a position, and may crash on an impossible one."""
    if board.uci_variant != "chess" or (board.chess960 and not uci.is_960(game)):
        raise ValueError(f"it is of another variant than {game}")
    board = board.copy(stack=False)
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


def board_of(text: str) -> chess.Board:
    """FEN, or EPD with any operations. Raises ValueError."""
    if len(words := text.split()) < 4:
        raise ValueError(f"{text.strip()!r} is no FEN or EPD")
    counters = re.match(r"\d+( \d+)?", " ".join(words[4:]))
    board = chess.Board(" ".join([*words[:4], counters[0] if counters else ""]).replace(";", ""))
    for name, field in (("hmvc", "halfmove_clock"), ("fmvn", "fullmove_number")):
        if found := re.search(rf"\b{name} (\d+)", text):
            setattr(board, field, int(found[1]))
    return board


def _games(text: str) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Each one's tags and main line. python-chess's reader would skip what it does not know, and
    so take the German Sf3 for the pawn's f3. It also goes by blank lines, which people misplace."""
    tags: dict[str, str] = {}
    moves: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        word, is_result = token[0], token["word"] in _RESULTS
        depth += (word == "(") - (word == ")")
        if word == "{" or depth < 0 or (depth and token["tag"]):
            raise ValueError(f"a bracket near its move {len(moves) // 2 + 1} has no partner")
        if depth:
            continue
        is_next = token["tag"] in tags or (moves and (token["tag"] or word == "1."))
        if is_next or (is_result and (tags or moves)):
            yield tags, moves
            tags, moves = {}, []
        if token["tag"]:
            tags[token["tag"]] = token["value"]
        elif token["word"] and not is_result and not _SIGN.fullmatch(word):
            moves.append(word.rstrip("!?").removesuffix("e.p."))
    if depth:
        raise ValueError(f"a bracket near its move {len(moves) // 2 + 1} has no partner")
    if tags or moves:
        yield tags, moves


def _after(tags: dict[str, str], moves: list[str], game: pyspiel.Game) -> pyspiel.State:
    state = as_state(board := chess.pgn.Headers(tags).board(), game)
    board.chess960 = uci.is_960(game)
    for san in moves:
        place = f"move {board.fullmove_number}{'.' if board.turn else '...'} {san}"
        try:
            state.apply_action(uci.legal_moves(state)[board.uci(board.push_san(san))])
        except (KeyError, ValueError):
            raise ValueError(f"{place} is illegal, ambiguous or not in English notation") from None
        if state.is_terminal():
            raise ValueError(f"it ends at {place}, and an opening must leave a move to play")
    return state


def read(path: Path, game: pyspiel.Game) -> Iterator[pyspiel.State]:
    text = path.read_text("utf-8-sig", errors="replace")  # Names and comments are not used.
    if path.suffix.lower() == ".pgn":
        return (_after(tags, moves, game) for tags, moves in _games(text))
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return (as_state(board_of(line), game) for line in lines)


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
