"""SGF for go and hex. sgfmill's game objects know only go, so this uses the layer below them."""

import datetime
from collections.abc import Iterator
from pathlib import Path

import pyspiel
from sgfmill import sgf_grammar, sgf_properties

from open_spiel_vec._outside.files import Record
from open_spiel_vec._outside.stones import COLOURS, Board, Stone

_Node = dict[str, list[bytes]]


def _text(node: _Node, name: str, default: str = "") -> str:
    return node[name][0].decode(errors="replace").strip() if name in node else default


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


def _position(board: Board, nodes: list[_Node]) -> pyspiel.State:
    kind, size = _text(nodes[0], "GM", "1"), _text(nodes[0], "SZ", "19" if board.is_go else "11")
    sides = ":".join(dict.fromkeys(size.split(":")))
    if {"GM": kind, "SZ": sides} != _kind(board):
        raise ValueError(f"it has GM[{kind}] and SZ[{size}], so it is no game of {board.game}")
    placed: dict[int, int] = {}
    moves: list[tuple[str, bytes]] = []
    mover = ""
    for node in nodes:
        for colour, name in enumerate(("AB", "AW", "AE")):
            if name in node and moves:
                raise ValueError(f"it adds or removes stones after move {len(moves)}")
            placed |= {x: colour for each in node.get(name, []) for x in _points(board, each)}
        mover = _text(node, "PL", mover).upper()
        moves += [(x, node[x][0]) for x in COLOURS if x in node and node[x] != [b"resign"]]
    stones: list[Stone] = [(c, x) for x, c in placed.items() if c < 2 and x != board.last]
    is_handicap = {colour for colour, _ in stones} == {0}
    is_whites = is_handicap if board.is_go else len(stones) % 2 == 1
    mover = moves[0][0] if moves else mover
    try:
        state = board.set_up(stones, int(mover == "W" if mover else is_whites))
    except ValueError as error:
        raise ValueError(f"its first position cannot be set up, because {error}") from None
    for number, (name, value) in enumerate(moves, 1):
        try:
            board.play(state, COLOURS.index(name), _points(board, value.partition(b":")[0])[0])
            if state.is_terminal():
                raise ValueError("the game ends, and an opening must leave a move to play")
        except ValueError as error:
            move = f"{name}[{value.decode(errors='replace')}]"
            raise ValueError(f"at move {number}, {move}, {error}") from None
    return state


def read(path: Path, game: pyspiel.Game) -> Iterator[pyspiel.State]:
    board, data = Board(game), path.read_bytes()
    start, (tokens, end) = 0, sgf_grammar.tokenise(data)
    while tokens:  # One game at a time, so that a broken one is blamed by its number.
        tree = sgf_grammar.parse_sgf_game(data[start:end])
        yield _position(board, list(sgf_grammar.main_sequence_iter(tree)))
        start, (tokens, end) = end, sgf_grammar.tokenise(data, end)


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
    return f"{winner}+{abs(board.margin(record.state)):g}" if board.is_go else f"{winner}+"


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
