"""`bench`: this library against SyncVectorEnv."""

import argparse

import open_spiel_vec as osv
from open_spiel_vec._system import arguments
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import whole
from open_spiel_vec.cli._table import format_table


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("games", nargs="+", metavar="game", help="A game string.")
    add("--num_envs", type=whole, default=1024, help="How many each contender steps: 1024.")
    add("--num_workers", type=whole, help="By default, one for each core.")
    add("--seconds", type=float, default=0.5, help="The length of one timed round: 0.5.")
    add("--repeats", type=whole, default=5, help="The timed rounds for each contender: 5.")


def run(options: argparse.Namespace) -> None:
    games = options.games
    arguments.number("seconds", options.seconds)
    for name in ("num_envs", "repeats"):
        arguments.integer(name, getattr(options, name), 1)
    for game in games:  # A mistyped name should not wait for the games before it.
        osv.make(game).close()
    rows, count, workers = [], options.num_envs, options.num_workers
    for game in games:
        contenders = {
            "SyncVectorEnv": _timing.time_steps(game, count, sync=True),
            "AsyncVectorEnv": _timing.time_steps(game, count, sync=False, num_workers=workers),
            "make": _timing.arrays(game, count, num_workers=workers),
        }
        results = _timing.race(game, contenders, options.seconds, options.repeats)
        rows += _timing.result_rows(results, "SyncVectorEnv", game=game, envs=count)
    print(format_table(rows))
