"""Game files: recorded games, openings, and the games that a match saves."""

import codecs
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._outside import jsonl
from open_spiel_vec._outside.records import Ending as Ending
from open_spiel_vec._outside.records import Entry, Fault, Record, Recorded
from open_spiel_vec._runs import folder
from open_spiel_vec._spiel import games
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.errors import warn

File: TypeAlias = str | os.PathLike[str]
_SUFFIXES = {"chess": [".pgn", ".epd", ".fen"], "go": [".sgf"], "hex": [".sgf"]}


class _Format(Protocol):
    def split(self, path: Path) -> Iterator[tuple[int, Any]]:
        """Each game's first line, and what `parse` needs of it."""

    def parse(self, text: Any) -> Entry:
        """Raises ValueError."""

    def write(self, record: Record) -> str: ...


def _format(path: Path) -> _Format:
    if path.suffix.lower() == ".jsonl":
        return jsonl
    if path.suffix.lower() == ".sgf":
        with needs_extra("sgf"):
            from open_spiel_vec._outside import sgf
        return sgf
    with needs_extra("chess"):
        from open_spiel_vec._outside import pgn
    return pgn


def _checked(name: str, file: File, game: pyspiel.Game | None, suffixes: list[str]) -> Path:
    if not isinstance(file, str | os.PathLike) or Path(file).suffix.lower() not in suffixes:
        subject = f"for {game}, {name}" if game else name
        raise UsageError(f"{subject} must name a {' or '.join(suffixes)} file, not {file}")
    return Path(file).expanduser()


def _whole_suffixes(game: pyspiel.Game | None) -> list[str]:
    own = _SUFFIXES.get(game.get_type().short_name, [])[:1] if game else [".pgn", ".sgf"]
    return [*own, ".jsonl"]


def _of_whole_games(name: str, file: File, game: pyspiel.Game | None) -> Path:
    return _checked(name, file, game, _whole_suffixes(game))


def files_in(paths: Iterable[Path], game: pyspiel.Game | None) -> list[Path]:
    """Each once. A folder stands for the files of games at any depth in it."""
    found, suffixes = [], _whole_suffixes(game)
    for path in paths:
        if not path.exists():
            raise UsageError(f"there is no file or folder {path}")
        inside = sorted(each for each in path.rglob("*") if each.suffix.lower() in suffixes)
        if path.is_dir() and not inside:
            raise UsageError(f"{path} holds no {' or '.join(suffixes)} file")
        found += inside or [_of_whole_games("records", path, game)]
    return list(dict.fromkeys(found))


def _entries(path: Path, skip: int = 0) -> Iterator[tuple[str, Entry | ValueError]]:
    kind, number = _format(path), 0
    unit = "position" if path.suffix.lower() in (".epd", ".fen") else "game"
    try:
        with path.open("rb") as file:
            if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise UsageError(f"{path} is in UTF-16. Save it as UTF-8")
        for number, (line, text) in enumerate(kind.split(path), 1):
            if number <= skip:
                continue
            try:
                entry: Entry | ValueError = kind.parse(text)
            except ValueError as error:
                entry = error
            yield f"{unit} {number} of {path} (line {line})", entry
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if not number:
        raise UsageError(f"{path} holds no {unit}")


def _read(path: Path, game: pyspiel.Game | None, skip: int = 0) -> Iterator[Recorded | Fault]:
    load = functools.lru_cache(games.load)
    for place, entry in _entries(path, skip):
        try:
            if isinstance(entry, ValueError):
                raise entry
            games.require_playable(played := game or load(entry.game))
            yield entry.replay(played)._replace(place=place)
        except (ValueError, pyspiel.SpielError) as error:
            yield Fault(place, str(error))


def read_games(
    file: File, game: pyspiel.Game | None = None, skip: int = 0
) -> Iterator[Recorded | Fault]:
    """One at a time, and on past a bad one. Without `game`, each is of the game that it names."""
    return _read(_of_whole_games("a path of recorded games", file, game), game, skip)


def game_of(file: File) -> str:
    """The game string of the first game that can be parsed."""
    named, fault = "", ""
    for place, entry in _entries(_of_whole_games("a path of recorded games", file, None)):
        if isinstance(entry, ValueError):
            fault = fault or f"{place}: {entry}"
            continue
        named = named or entry.game
        # SGF shows that hex has the swap only where somebody used it.
        swapping = named.replace("swap=false", "swap=true")
        if entry.game == swapping:
            return swapping
    if not named:
        raise UsageError(f"no game of {file} can be read. In {fault}")
    return named


def read_openings(file: File, game: pyspiel.Game) -> list[pyspiel.State]:
    if not (suffixes := _SUFFIXES.get(game.get_type().short_name)):
        raise UsageError(f"there are files of openings for chess, go and hex, but not for {game}")
    path, states, finished = _checked("openings", file, game, suffixes), [], 0
    for each in _read(path, game):
        if isinstance(each, Fault):
            raise UsageError(f"cannot start from {each.place}: {each.cause}")
        finished += each.last.is_terminal()
        states += [] if each.last.is_terminal() else [each.last]
    if not states:
        raise UsageError(f"every game of {path} is over, and an opening must leave a move to play")
    if finished:
        total = finished + len(states)
        warn(f"skipped {finished} of the {total} openings in {path}, where the game is over")
    return states


def as_file(record: Record) -> tuple[str, str]:
    """A suffix and a text: in the game's own format, if it has one whose extra is installed."""
    suffix = _SUFFIXES.get(record.state.get_game().get_type().short_name, [".jsonl"])[0]
    try:
        return suffix, _format(Path(f"game{suffix}")).write(record)
    except ModuleNotFoundError:
        return ".jsonl", jsonl.write(record)


class Archive:
    """A file that games are added to. What it holds already stays."""

    def __init__(self, file: File, game: pyspiel.Game) -> None:
        self._path = _of_whole_games("save", file, game)
        self._write = _format(self._path).write
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self.add([])  # So that a file that cannot be written costs no match.

    def add(self, records: Iterable[Record]) -> None:
        with folder.writing(self._path), self._path.open("a+b") as file:
            if text := "".join(map(self._write, records)):
                file.seek(max(0, file.tell() - 2))
                tail, gap = file.read(), b"\n\n" if text.endswith("\n\n") else b"\n"
                file.write(gap * bool(tail and not tail.endswith(gap)) + text.encode())
