"""Game files: the games that a match saves, and the openings that it starts from."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._runs import folder
from open_spiel_vec._system.extras import needs_extra

File: TypeAlias = str | os.PathLike[str]
Ending = Literal["rules", "resignation", "cut"]
_SUFFIXES = {"chess": [".pgn", ".epd", ".fen"], "go": [".sgf"], "hex": [".sgf"]}


class Record(NamedTuple):
    state: pyspiel.State
    """The last."""
    players: Sequence[str]
    returns: Sequence[float]
    ending: Ending


class _Format(Protocol):
    def read(self, path: Path, game: pyspiel.Game) -> Iterator[pyspiel.State]:
        """Raises ValueError for one that cannot be used."""

    def write(self, record: Record) -> str: ...


def _format(suffix: str) -> _Format:
    if suffix == ".sgf":
        with needs_extra("sgf"):
            from open_spiel_vec._outside import sgf
        return sgf
    with needs_extra("chess"):
        from open_spiel_vec._outside import pgn
    return pgn


def _checked(name: str, file: File, game: pyspiel.Game, suffixes: list[str]) -> Path:
    if not isinstance(file, str | os.PathLike) or Path(file).suffix.lower() not in suffixes:
        raise UsageError(f"for {game}, {name} must name a {' or '.join(suffixes)} file, not {file}")
    return Path(file).expanduser()


def read_openings(file: File, game: pyspiel.Game) -> list[pyspiel.State]:
    if not (suffixes := _SUFFIXES.get(game.get_type().short_name)):
        raise UsageError(f"there are files of openings for chess, go and hex, but not for {game}")
    path, states = _checked("openings", file, game, suffixes), []
    unit = "game" if path.suffix.lower() in (".pgn", ".sgf") else "position"
    try:
        for state in _format(path.suffix.lower()).read(path, game):
            if state.is_terminal():
                raise ValueError("it is already over, and an opening must leave a move to play")
            states.append(state)
    except OSError as error:
        raise UsageError(f"cannot read the openings in {path}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"cannot start from {unit} {len(states) + 1} of {path}: {error}") from None
    if not states:
        raise UsageError(f"{path} holds no {unit}")
    return states


def _as_json(record: Record) -> str:
    state, game = record.state, record.state.get_game()
    start = {"fen": state.start_fen()} if game.get_type().short_name == "chess" else {}
    moves = [x.action for x in state.full_history() if x.player >= 0] if start else state.history()
    facts = {"version": 1, "game": str(game), "players": record.players, "returns": record.returns}
    return json.dumps(facts | {"ending": record.ending, **start, "actions": moves}) + "\n"


class Archive:
    """A file that games are added to. What it holds already stays."""

    def __init__(self, file: File, game: pyspiel.Game) -> None:
        own = _SUFFIXES.get(game.get_type().short_name, [])[:1]
        self._path = _checked("save", file, game, [*own, ".jsonl"])
        suffix = self._path.suffix.lower()
        self._write: Callable[[Record], str] = _format(suffix).write if suffix in own else _as_json
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self.add([])  # So that a file that cannot be written costs no match.

    def add(self, records: Iterable[Record]) -> None:
        with folder.writing(self._path), self._path.open("a+b") as file:
            if text := "".join(map(self._write, records)):
                file.seek(max(0, file.tell() - 2))
                tail, gap = file.read(), b"\n\n" if text.endswith("\n\n") else b"\n"
                file.write(gap * bool(tail and not tail.endswith(gap)) + text.encode())
