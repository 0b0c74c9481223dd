"""`bench`: this library against SyncVectorEnv."""

import sys

from absl import flags

import open_spiel_vec as osv
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import define

ARGUMENT_COUNTS = range(1, sys.maxsize)


def define_flags(values: flags.FlagValues) -> None:
    define(values, "num_envs", int, 1024, "How many envs each contender steps.", lower_bound=1)
    define(values, "num_workers", int, None, "By default, one for each core.", lower_bound=1)
    define(values, "seconds", float, 0.5, "The length of one timed round.", lower_bound=0)
    define(values, "repeats", int, 5, "Timed rounds for each contender.", lower_bound=1)


def run(games: list[str], options: flags.FlagValues) -> None:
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
    print(_timing.format_table(rows))
