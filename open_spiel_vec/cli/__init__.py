"""open-spiel-vec COMMAND [flags]

  games                  List each game's sizes and engine, or why it is unsupported.
  bench GAME...          Compare this library with SyncVectorEnv on this machine.
  train GAME --out=DIR   Train by self-play, or against an opponent.
  eval PLAYER            Judge a player: a run's folder, random or mcts.
  rate PLAYER...         Rate several players, or one run over time.
  play PLAYER...         Watch a game, or with --seat=N, play in it.
  export DIR             Write a run's network for torch alone.

`open-spiel-vec COMMAND --help` lists a command's flags.
"""

import os
import sys
from typing import NoReturn, Protocol

from absl import flags

from open_spiel_vec import VecError
from open_spiel_vec.cli import _bench, _eval, _export, _games, _play, _rate, _train

__all__ = ["main"]


class _Command(Protocol):
    """What each command's module holds."""

    ARGUMENT_COUNTS: range

    def define_flags(self, values: flags.FlagValues) -> None: ...

    def run(self, arguments: list[str], options: flags.FlagValues, /) -> None: ...


_COMMANDS: dict[str, _Command] = {
    "games": _games,
    "bench": _bench,
    "train": _train,
    "eval": _eval,
    "rate": _rate,
    "play": _play,
    "export": _export,
}


def _fail(message: object, code: int) -> NoReturn:
    print(f"open-spiel-vec: {message}", file=sys.stderr)
    sys.exit(code)


def main(argv: list[str] | None = None) -> None:
    """Runs one command.

    Args:
        argv: The words after the program's name. By default, this process's own.

    Raises:
        SystemExit: With 2 for a wrong command line, 1 for a failure, and 130 after Ctrl-C.
    """
    words = sys.argv[1:] if argv is None else argv
    name = words[0] if words else "--help"
    command, options = _COMMANDS.get(name), flags.FlagValues()
    if command:
        command.define_flags(options)
    if {"--help", "-h"} & {name, *words}:
        print(__doc__, *(f"  --{n}: {options[n].help}" for n in options), sep="\n")
        return
    if not command:
        _fail(f"there is no command {name!r}. Usage: {__doc__}", 2)
    try:
        arguments = options(words)[1:]
        if len(arguments) not in command.ARGUMENT_COUNTS:
            _fail(f"wrong number of arguments for {name}. Usage: {__doc__}", 2)
        command.run(arguments, options)
    except flags.Error as error:
        _fail(error, 2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except (VecError, ModuleNotFoundError, OSError) as error:
        _fail(error, 1)
