"""The command line. A command is a module with `define(parser)` and `run(options)`."""

import argparse
import importlib
import importlib.metadata
import os
import sys
from pathlib import Path
from typing import NoReturn

from absl.flags import argparse_flags

from open_spiel_vec import UsageError, VecError
from open_spiel_vec._runs.errors import REPEATED

__all__ = ["main"]

_COMMANDS = {
    "games": "List each game's sizes and engine, or why it is unsupported.",
    "check": "Play a game at random, to find its faults and to describe it.",
    "bench": "Compare this library with SyncVectorEnv on this machine.",
    "train": "Train by self-play, or against an opponent.",
    "eval": "Judge a player: a run's folder, random or mcts.",
    "rate": "Rate several players, or one run over time.",
    "play": "Play or watch a game, in the terminal or with --browser.",
    "view": "Write a page that replays the games of a file.",
    "plot": "Draw the learning curves of runs, with a band across seeds.",
    "serve": "Be a GTP or UCI engine, for go, hex or chess.",
    "export": "Write a run's network for torch alone.",
}


class _Parser(argparse_flags.ArgumentParser):
    def __init__(self, **options: object) -> None:  # Other libraries define absl flags too.
        super().__init__(inherited_absl_flags=None, allow_abbrev=False, **options)


def _add_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE_OR_FILE",
        help="Brings in your games, networks and algorithms. It may be repeated.",
    )


def _bring_in(word: str) -> None:
    """A file's folder joins the path, so that worker processes can import it too."""
    is_file = word.endswith(".py") or os.sep in word
    path = Path(word).expanduser().resolve()
    if is_file and not (path.is_file() and path.suffix == ".py" and "." not in path.stem):
        raise UsageError(f"--import={word} names no Python file of the form NAME.py")
    if (folder := str(path.parent) if is_file else os.getcwd()) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(path.stem if is_file else word)
    except ModuleNotFoundError as error:
        raise UsageError(f"--import={word} failed: {error}") from None
    if is_file and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise UsageError(f"{word} has the name of another module, {module!r}; rename your file")


def _parse(words: list[str]) -> argparse.Namespace:
    early = _Parser(add_help=False)
    _add_import(early)
    early.add_argument("--algorithm")
    known, others = early.parse_known_args(words)
    for word in known.imports:  # First, since an algorithm brings flags of its own.
        _bring_in(word)
    parser = _Parser(prog="open-spiel-vec")
    version = importlib.metadata.version("open_spiel_vec")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if others[:1] == [name]:  # Defining `train` takes torch.
            module = importlib.import_module(f"{__name__}._{name}")
            command.set_defaults(run=module.run, algorithm=known.algorithm)
            module.define(command)
            _add_import(command)
            at = words.index(name)
            return command.parse_intermixed_args(words[:at] + words[at + 1 :])
    return parser.parse_args(words or ["--help"])  # It exits, with the help or an error.


def _fail(error: Exception) -> NoReturn:
    if REPEATED not in getattr(error, "__notes__", ()):
        print(f"open-spiel-vec: {error}", file=sys.stderr)
    sys.exit(1)


def main(argv: list[str] | None = None) -> None:
    """Runs one command.

    Args:
        argv: The words after the program's name. By default, this process's own.

    Raises:
        SystemExit: With 2 for a wrong command line, 1 for a failure, 128 plus its number after a
            signal, and 0 after `--help`.
    """
    try:
        options = _parse(sys.argv[1:] if argv is None else argv)
        options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except (VecError, ModuleNotFoundError, OSError) as error:
        _fail(error)
