"""SGF for go and hex. sgfmill's game objects know only go, so this uses the layer below them."""

import codecs
import datetime
import re
from collections.abc import Iterator
from pathlib import Path

import pyspiel
from sgfmill import sgf_grammar, sgf_properties

from open_spiel_vec._outside.records import LATIN_1, Entry, Record, Recorded
from open_spiel_vec._outside.stones import COLOURS, Board, Stone

_Node = dict[str, list[bytes]]
_CHUNK = 2**16
# Only a game's first node may have these properties.
_ROOT = re.compile(rb"\(\s*;(?:[^;()\[]*+\[[^\]]*+\])*?\s*(?:GM|FF|SZ)\s*\[[\d:]+\]")
_ENCODING = re.compile(rb"(?<![A-Z])CA\s*\[([\w -]+)\]")
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gb18030", "big5": "cp950", "euc_kr": "cp949"}
_SWALLOWED = re.compile(rb"(?<![A-Za-z])A?[BW]\[\w{0,3}\Z")
_STRAY_MOVE = re.compile(rb"[^(]*;\s*[BW]\[")
_NO_MOVES = (b"resign", b"forfeit", b"swap-sides")  # After the last, the same colour is to move.


def _text(node: _Node, name: str, default: str = "") -> str:
    if name not in node:
        return default
    return str(sgf_grammar.simpletext_value(node[name][0]).decode(errors="replace").strip())


def _kind(board: Board) -> dict[str, str]:
    return {"GM": "1" if board.is_go else "11", "SZ": ":".join(map(str, board.size))}


def _points(board: Board, value: bytes) -> list[int]:
    """The actions that a value names: one, or in go a rectangle of them."""
    try:
        if not board.is_go:
            return [board.actions[value.decode().strip().lower()]]
        corners = [sgf_properties.interpret_go_point(x, board.rows) for x in value.split(b":")]
    except (KeyError, ValueError):
        raise ValueError(f"the board has no point {value.decode(errors='replace')!r}") from None
    if None in corners:
        return [board.last]
    rows, columns = (range(min(axis), max(axis) + 1) for axis in zip(*corners, strict=True))
    return [row * board.columns + column for row in rows for column in columns]


def _start(board: Board, nodes: list[_Node], first_mover: str) -> pyspiel.State:
    placed: dict[int, int] = {}
    mover, moves = "", 0
    for node in nodes:
        for colour, name in enumerate(("AB", "AW", "AE")):
            if name in node and moves:
                raise ValueError(f"it adds or removes stones after move {moves}")
            placed |= {x: colour for each in node.get(name, []) for x in _points(board, each)}
        mover, moves = _text(node, "PL", mover).upper(), moves + len(node.keys() & set(COLOURS))
    stones: list[Stone] = [(c, x) for x, c in placed.items() if c < 2 and x != board.last]
    is_handicap = {colour for colour, _ in stones} == {0}
    is_whites = is_handicap if board.is_go else len(stones) % 2 == 1
    mover = first_mover or mover
    try:
        return board.set_up(stones, int(mover == "W" if mover else is_whites))
    except ValueError as error:
        raise ValueError(f"its first position cannot be set up, because {error}") from None


def _returns(result: str, last: pyspiel.State) -> list[float] | None:
    if won := re.match(r"(B|W|BLACK|WHITE)\s*(\+|$)", result.upper()):
        return [1.0, -1.0] if won[1][0] == "B" else [-1.0, 1.0]
    if result.lower() in ("0", "draw", "jigo"):
        return [0.0, 0.0]
    # In go, people pass with dead stones on the board, so OpenSpiel's count says nothing.
    is_hex = last.get_game().get_type().short_name == "hex"
    return last.returns() if is_hex and last.is_terminal() else None


def parse(tree: sgf_grammar.Coarse_game_tree | str) -> Entry:
    if isinstance(tree, str):
        raise ValueError(tree)
    nodes = list(sgf_grammar.main_sequence_iter(tree))
    if any(_SWALLOWED.search(x) for node in nodes for values in node.values() for x in values):
        raise ValueError("a text swallows a move: a `]` is missing, or CA is not the encoding")
    root = {name: values for node in reversed(nodes) for name, values in node.items()}
    size = _text(root, "SZ", "19" if (kind := _text(root, "GM", "1")) == "1" else "11")
    if kind not in ("1", "11") or not re.fullmatch(r"\d+(:\d+)?", size):
        raise ValueError(f"it has GM[{kind}] and SZ[{size}], so it is no game of go or hex")
    moves = [(x, node[x][0].strip()) for node in nodes for x in COLOURS if x in node]
    moves = [move for move in moves if move[1].lower() not in _NO_MOVES]

    def replay(game: pyspiel.Game) -> Recorded:
        board, sides = Board(game), ":".join(dict.fromkeys(size.split(":")))
        if {"GM": kind, "SZ": sides} != _kind(board):
            raise ValueError(f"it has GM[{kind}] and SZ[{size}], so it is no game of {game}")
        state = (start := _start(board, nodes, moves[0][0] if moves else "")).clone()
        for number, (name, value) in enumerate(moves, 1):
            if board.is_go and state.current_player() == 1 - COLOURS.index(name):
                state.apply_action(board.last)
            if state.is_terminal():
                break
            try:
                board.play(state, COLOURS.index(name), _points(board, value.partition(b":")[0])[0])
            except ValueError as error:
                move = f"{name}[{value.decode(errors='replace')}]"
                raise ValueError(f"at move {number}, {move}, {error}") from None
        actions, result = state.history()[len(start.history()) :], _text(root, "RE")
        names = [_text(root, "PB"), _text(root, "PW")]
        return Recorded(start, actions, state, names, _returns(result, state), result)

    columns, rows = size.split(":")[0], size.split(":")[-1]
    if kind == "11":
        swaps = str(any(value.lower().startswith(b"swap") for _, value in moves)).lower()
        return Entry(f"hex(num_cols={columns},num_rows={rows},swap={swaps})", replay)
    komi = re.fullmatch(r"-?\d{1,3}(\.\d+)?", _text(root, "KM"))
    return Entry(f"go(board_size={rows}{f',komi={float(komi[0])}' if komi else ''})", replay)


def _pieces(path: Path) -> Iterator[bytes]:
    """Cut where a game surely starts, so that each has its own encoding and breaks no other."""
    data = b""
    with path.open("rb") as file:
        while more := file.read(max(_CHUNK, len(data))):
            data, start = data + more, 0
            for root in _ROOT.finditer(data, 1):
                yield data[start : root.start()]
                start = root.start()
            data = data[start:]
    yield data


def _as_utf8(data: bytes) -> bytes:
    """sgfmill splits bytes, and in Shift_JIS or GBK a character may end in a `]` or a backslash."""
    try:
        name = codecs.lookup(found[1].decode()).name if (found := _ENCODING.search(data)) else ""
        return data.decode(_SUPERSETS.get(name, name or "utf-8"), LATIN_1).encode()
    except (LookupError, ValueError):  # Moves are ASCII in any encoding.
        return data


def split(path: Path) -> Iterator[tuple[int, sgf_grammar.Coarse_game_tree | str]]:
    """Each game's tree, or why it has none."""
    line = 1
    for data in map(_as_utf8, _pieces(path)):
        start = 0
        while (found := sgf_grammar.tokenise(data, start))[0]:
            text = data[start : (end := found[1])]
            first = line + text.count(b"\n", 0, text.find(b"("))
            try:
                tree = sgf_grammar.parse_sgf_game(text)
                if _STRAY_MOVE.match(data, end):
                    raise ValueError("moves follow its last bracket")
            except ValueError as error:  # The rest of this piece may be its variations.
                last = line + text.count(b"\n")
                yield first, f"its SGF breaks off in line {last}: {error}"
                break
            yield first, tree
            start, line = end, line + text.count(b"\n")
        line += data.count(b"\n", start)


def _value(board: Board, action: int) -> bytes:
    if not board.is_go:
        return board.names[action].encode()
    point = None if action == board.last else divmod(action, board.columns)
    return bytes(sgf_properties.serialise_go_point(point, board.rows)) if point else b""


def _result(board: Board, record: Record) -> str:
    if record.ending == "cut" or not record.returns[0]:
        return "Void" if record.ending == "cut" else "0"
    winner = COLOURS[record.returns[1] > 0]
    if record.ending == "resignation":
        return f"{winner}+R"
    margin = f"{abs(board.margin(board.stones(record.state))):g}" if board.is_go else ""
    return f"{winner}+{margin}"


def write(record: Record) -> str:
    board, (black, white) = Board(record.state.get_game()), record.players
    facts = {"FF": "4", "CA": "UTF-8", **_kind(board), "DT": str(datetime.date.today())}
    facts |= {"PB": black, "PW": white, "RE": _result(board, record)}
    facts |= {"KM": f"{board.komi:g}", "RU": "Chinese"} if board.is_go else {}
    facts |= {"HA": str(len(board.handicap))} if board.handicap else {}
    root = {name: [sgf_grammar.escape_text(text.encode())] for name, text in facts.items()}
    root |= {"AB": [_value(board, x) for _, x in board.handicap]} if board.handicap else {}
    moves = [{COLOURS[x.player]: [_value(board, x.action)]} for x in record.state.full_history()]
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [root, *moves]
    return str(sgf_grammar.serialise_game_tree(tree).decode())
