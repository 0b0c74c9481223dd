"""open-spiel-vec COMMAND [flags]

  games                  List each game's sizes and engine, or why it is unsupported.
  bench GAME...          Compare this library with SyncVectorEnv on this machine.
  train GAME --out=DIR   Train by self-play.
  eval DIR               Judge a trained run.

`open-spiel-vec COMMAND --help` lists a command's flags.
"""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import pyspiel
from absl import flags

import open_spiel_vec as osv
from open_spiel_vec import _catalog, _measure, selfplay
from open_spiel_vec.selfplay._settings import Settings

__all__ = ["main"]


@contextlib.contextmanager
def _stderr_silenced() -> Iterator[None]:
    """OpenSpiel's C++ prints every error that it raises."""
    original = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def _games(names: list[str], options: Any) -> None:
    osv.make("tic_tac_toe")  # Warns once, aloud, if the compiled engines are missing.
    _catalog.import_bundled_games()
    names = names or sorted(pyspiel.registered_names())
    line = f"{{:{max(4, *map(len, names))}}}  {{:>7}}  {{:>7}}  {{:>7}}  {{:12}}  {{}}"
    print(line.format("game", "players", "actions", "tensor", "moves", "engine"))
    for name in names:
        try:
            with _stderr_silenced(), osv.make(name) as env:
                spec = env.spec
        except osv.UnsupportedGameError as refusal:
            reason = " ".join(str(refusal).split())
            print(f"{line.format(name, *[''] * 5).rstrip()}  unsupported: {reason}")
            continue
        moves = "simultaneous" if spec.is_simultaneous else "turn-based"
        sizes = spec.num_players, spec.num_actions, spec.info_state_size
        print(line.format(name, *sizes, moves, env.engine))


def _bench(games: list[str], options: Any) -> None:
    for game in games:  # A mistyped name should not wait for the games before it.
        osv.make(game).close()
    rows, count, workers = [], options.num_envs, {"num_workers": options.num_workers}
    for game in games:
        contenders = {
            "SyncVectorEnv": _measure.time_steps(game, count, sync=True),
            "AsyncVectorEnv": _measure.time_steps(game, count, sync=False, **workers),
            "make": _measure.arrays(game, count, **workers),
        }
        results = _measure.race(game, contenders, options.seconds, options.repeats)
        rows += _measure.result_rows(results, "SyncVectorEnv", game=game, envs=count)
    print(_measure.format_table(rows))


def _train(games: list[str], options: Any) -> None:
    given = {name: value for name, value in options.flag_values_dict().items() if value is not None}
    try:
        selfplay.train(games[0], **given)
    except KeyboardInterrupt:
        print(
            f"Stopped. To carry on: open-spiel-vec train '{games[0]}' --out={options.out} --resume"
        )
        sys.exit(130)
    print(f"Done. To judge it: open-spiel-vec eval {options.out}")


def _eval(folders: list[str], options: Any) -> None:
    seats = selfplay.evaluate(folders[0], **options.flag_values_dict())
    if (exploitability := selfplay.exploitability(folders[0])) is not None:
        print(f"exploitability: {exploitability:.4f} (exact, of the stochastic policy)\n")
    rows = [
        {
            "seat": seat.seat,
            "episodes": seat.episodes,
            **{
                name: "{:.1%} ({:.1%} to {:.1%})".format(*getattr(seat, name))
                for name in ("win", "draw", "loss")
            },
            "mean return": "{:.3f} ({:.3f} to {:.3f})".format(*seat.mean_return),
        }
        for seat in seats
    ]
    print(f"Against {options.opponent}, with 95% confidence intervals:\n")
    print(_measure.format_table(rows))


def _define_flags(command: str) -> flags.FlagValues:
    values = flags.FlagValues()
    definers: dict[Any, Any] = {
        int: flags.DEFINE_integer,
        float: flags.DEFINE_float,
        str: flags.DEFINE_string,
        bool: flags.DEFINE_bool,
    }

    def define(name: str, kind: Any, default: Any, text: str, **limits: Any) -> None:
        definers[kind](name, default, text, flag_values=values, **limits)

    if command == "bench":
        define("num_envs", int, 1024, "How many envs each contender steps.", lower_bound=1)
        define("num_workers", int, None, "By default, one for each core.", lower_bound=1)
        define("seconds", float, 0.5, "The length of one timed round.", lower_bound=0)
        define("repeats", int, 5, "Timed rounds for each contender.", lower_bound=1)
    elif command == "train":
        define("out", str, None, "The folder for the checkpoint and metrics.", required=True)
        define("steps", int, None, "Stop at this many env steps; 1000000 if no limit is given.")
        define("minutes", float, None, "Stop after this much training time.")
        define("seed", int, None, "0 by default.")
        define("resume", bool, False, "Carry on the run in --out.")
        define("device", str, "cpu", "The torch device of the network.")
        for field in dataclasses.fields(Settings):
            define(field.name, field.type, None, "Its default depends on the game.")
    elif command == "eval":
        define("opponent", str, "random", "random, mcts, or another run's folder.")
        define("episodes", int, 1000, "Episodes in each seat.")
        define("greedy", bool, None, "By default, only in games of perfect information.")
        define("simulations", int, 100, "MCTS simulations for each move.")
        define("seed", int, 0, "Seeds the deals and both sides' choices.")
    return values


# Each command's function, and the least and most arguments that it takes.
_COMMANDS: dict[str, tuple[Callable[[list[str], Any], None], int, int]] = {
    "games": (_games, 0, sys.maxsize),
    "bench": (_bench, 1, sys.maxsize),
    "train": (_train, 1, 1),
    "eval": (_eval, 1, 1),
}


def _fail(message: object, code: int) -> NoReturn:
    print(f"open-spiel-vec: {message}", file=sys.stderr)
    sys.exit(code)


def main(argv: list[str] | None = None) -> None:
    words = sys.argv[1:] if argv is None else argv
    command = words[0] if words else "--help"
    options = _define_flags(command)
    if {"--help", "-h"} & {command, *words}:
        print(__doc__, *(f"  --{n}: {options[n].help}" for n in options), sep="\n")
        return
    if command not in _COMMANDS:
        _fail(f"there is no command {command!r}. Usage: {__doc__}", 2)
    function, least, most = _COMMANDS[command]
    try:
        arguments = options(words)[1:]
        if not least <= len(arguments) <= most:
            _fail(f"wrong number of arguments for {command}. Usage: {__doc__}", 2)
        function(arguments, options)
    except flags.Error as error:
        _fail(error, 2)
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except (osv.VecError, ModuleNotFoundError, OSError) as error:
        _fail(error, 1)
