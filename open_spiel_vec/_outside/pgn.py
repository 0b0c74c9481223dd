"""PGN, EPD and FEN. It imports python-chess, which is under the GPL."""

import datetime
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import chess
import chess.pgn
import pyspiel

from open_spiel_vec._outside import uci
from open_spiel_vec._outside.records import LATIN_1, Entry, Record, Recorded

_RETURNS = {"1-0": [-1.0, 1.0], "0-1": [1.0, -1.0], "1/2-1/2": [0.0, 0.0]}  # Black is seat 0.
_ENDS = ("", "*", *_RETURNS)
_FIRST_MARK = 10**6
_TAG = re.compile(r'\s*\[\s*(\w[\w+#=:-]*)\s*(?:"(.*?)(?<!\\)"\s*\]|(.*))')
_COMMENT = re.compile(r"\{[^}]*\}|;.*|^%.*", re.MULTILINE)
_FIRST_MOVE = re.compile(r"\s*1(\s*\.\s*|\s+)[A-Za-h]")
_PLAY = re.compile(r"[a-h][1-8]|O-O|\b0-0")
_RESULT = re.compile(r"\*|1-0|0-1|1/2-1/2")
# What a person takes for a move, and then closing brackets, results and the text's end.
_NOTICED = re.compile(rf"(?:[^\W\d_]|[♔-♟]|0-0|--)(?:[=-]?\w)*|[)}}]|{_RESULT.pattern}|\Z")
_REMARK = re.compile(r"e\.p\.|(?<![\w=])(T?N|ep)\b")


def as_state(board: chess.Board, game: pyspiel.Game) -> pyspiel.State:
    """OpenSpiel does not check a position, and may crash on an impossible one."""
    if board.chess960 and not uci.is_960(game):
        raise ValueError(f"it is of another variant than {game}")
    board = board.copy(stack=False)
    board.chess960 = True
    board.castling_rights = board.clean_castling_rights()
    board.chess960 = uci.is_960(game)
    if board.castling_rights != board.clean_castling_rights():
        raise ValueError(f"its castling rights are those of Chess960, another variant than {game}")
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


def _games(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """python-chess would end a game at any blank line, and only there, but people misplace those.
    So a game ends where the next one's tags or moves begin, and its blank lines are left out."""
    tags: dict[str, str] = {}
    moves: list[str] = []
    first, depth, is_comment, has_moves, was_blank = 1, 0, False, False, False

    def text() -> str:
        return "".join([*(f'[{name} "{x}"]\n' for name, x in tags.items()), "\n", *moves])

    for number, line in enumerate(lines, 1):
        name = tag[1] if (tag := _TAG.match(line := line.lstrip("\ufeff"))) else ""
        is_comment &= name != "Event"  # Or else one lost brace would swallow other games.
        is_repeat = name in tags and (name == "FEN" or (name == "Event" and was_blank))
        is_start = name or (not depth and _FIRST_MOVE.match(line))
        if not is_comment and (is_repeat or (has_moves and is_start)):
            yield first, text()
            tags, moves, depth, has_moves = {}, [], 0, False
        first, was_blank = first if tags or has_moves else number, line.isspace()
        while not is_comment and (tag := _TAG.match(line)):
            tags[tag[1]] = tag[2] or (tag[3] or "").strip('"] ')
            line, moves, depth = line[tag.end() :], [], 0  # Text above the tags is no game.
        bare, brace, _ = _COMMENT.sub(" ", "{" * is_comment + line).partition("{")
        depth += bare.count("(") - bare.count(")")
        has_moves |= bool(_PLAY.search(bare) or (tags and _RESULT.search(bare)))
        is_comment = bool(brace)
        moves += [line.rstrip().replace("½", "1/2") + "\n"] if line.strip() else []
    if tags or has_moves or is_comment:
        yield first, text()


def split(path: Path) -> Iterator[tuple[int, str | list[str]]]:
    """A game is a text, and a position is a list of words."""
    with path.open(encoding="utf-8-sig", errors=LATIN_1) as lines:
        if path.suffix.lower() == ".pgn":
            yield from _games(lines)
            return
        for number, line in enumerate(lines, 1):
            if (words := line.lstrip("\ufeff").split()) and not words[0].startswith("#"):
                yield number, words


@functools.lru_cache(2**14)
def _is_move(word: str) -> bool:
    try:
        return bool(chess.Board(None).parse_san(word))
    except ValueError as error:
        return not isinstance(error, chess.InvalidMoveError)


class _MainLine(chess.pgn.GameBuilder[chess.pgn.Game]):
    _move = ""

    def begin_variation(self) -> Any:
        return chess.pgn.SKIP

    def end_variation(self) -> None:
        pass

    def begin_parse_san(self, board: chess.Board, san: str) -> None:
        self._move = san

    def handle_error(self, error: Exception) -> None:
        self.game.errors.append(ValueError(self._move))


def _read(text: str) -> chess.pgn.Game:
    """python-chess passes over what it does not know, and would take the German Sf3 for the pawn's
    f3. So all that is no move gets a numbered annotation, which shows if it is in the main line."""
    marks: dict[int, str] = {}

    def marked(found: re.Match[str]) -> str:
        if _is_move(word := found[0]):
            return word
        marks[number := _FIRST_MARK + len(marks)] = word
        return f" ${number} {word}".replace("--", "")  # Or a rule below a game would be moves.

    tags, _, moves = f"\n{text}".partition("\n\n")
    moves = _NOTICED.sub(marked, _REMARK.sub(" ", moves))
    game = chess.pgn.read_game(io.StringIO(f"{tags}\n\n{moves}"), Visitor=_MainLine)
    assert game
    if (variant := game.board().uci_variant) != "chess":
        raise ValueError(f"it is of another variant, {variant}")
    met = [(at, marks[x]) for at in (game, *game.mainline()) for x in sorted(at.nags) if x in marks]
    at, word = met[0] if met else (game.end(), str(game.errors[0]) if game.errors else "(")
    if word in _ENDS and (at.variations or game.errors):
        raise ValueError("it has moves after its result")
    if word in _ENDS and met[-1][1] == "":
        if game.headers["Result"] not in _RETURNS:
            game.headers["Result"] = word or "*"
        return game
    move = f"move {at.ply() // 2 + 1}{'...' if at.ply() % 2 else '.'}"
    if word in ("(", ")", "}", *_ENDS):
        raise ValueError(f"a bracket near its {move} has no partner")
    raise ValueError(f"{move} {word} is illegal, ambiguous or not in English notation")


def parse(text: str | list[str]) -> Entry:
    if isinstance(text, list):
        return _entry(board_of(" ".join(text)), [], {})
    game = _read(text)
    return _entry(game.board(), list(game.mainline_moves()), game.headers)


def _entry(board: chess.Board, moves: list[chess.Move], tags: Mapping[str, str]) -> Entry:
    def replay(game: pyspiel.Game) -> Recorded:
        state, actions = (start := as_state(board, game)).clone(), []
        board.chess960 = uci.is_960(game)
        for move in itertools.takewhile(lambda _: not state.is_terminal(), moves):
            actions.append(state.parse_move_to_action(board.uci(move)))
            if actions[-1] not in state.legal_actions():
                raise ValueError(f"OpenSpiel does not allow {board.uci(move)} in {state}")
            state.apply_action(actions[-1])
            board.push(move)
        names = [tags.get(colour, "").strip("?") for colour in ("Black", "White")]
        result = tags.get("Result", "*")
        returns = _RETURNS.get(result, state.returns() if state.is_terminal() else None)
        return Recorded(start, actions, state, names, returns and list(returns), result)

    return Entry("chess(chess960=true)" if board.chess960 else "chess", replay)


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
