"""Connect four written with `rules`, against the C++ kernel and against the Python engine.

python bench/own_game.py [one_core] [threads] [starts]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import my_connect_four  # noqa: F401  It registers the game.
import report

from open_spiel_vec.cli._timing import arrays

OURS, THEIRS = "my_connect_four", "connect_four"
START = f"import {OURS}, open_spiel_vec; open_spiel_vec.make('{OURS}', backend='inline').reset()"


def one_core(out: report.Report) -> None:
    for rows, packed in (("float", False), ("packed", True)):
        contenders = {
            name: arrays(game, 1024, backend="inline", time_sampling=False, packed=packed)
            for name, game in (("C++ kernel", THEIRS), ("rules, compiled", OURS))
        }
        out.race(contenders, rows=rows)
    contenders = {
        f"rules, engine={engine}": arrays(
            OURS, 1024, engine=engine, backend="inline", time_sampling=False
        )
        for engine in ("python", "kernel")
    }
    out.race(contenders, rows="float")
    out.print_table("One core, 1,024 envs, stepping alone")


def threads(out: report.Report) -> None:
    for game in (THEIRS, OURS):
        contenders = {
            f"num_workers={n}": arrays(game, 4096, num_workers=n, time_sampling=False)
            for n in (1, 2)
        }
        out.race(contenders, game=game)
    out.print_table("Two threads over one, 4,096 envs, stepping alone")


def starts(out: report.Report) -> None:
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for start in ("first, which compiles", "second"):
            began = time.perf_counter()
            command = [sys.executable, "-c", START]
            subprocess.run(command, cwd=Path(__file__).parent, env=variables, check=True)
            out.add(start=start, seconds=f"{time.perf_counter() - began:.2f}")
    out.print_table("A new process, from its start to its first reset and its exit")


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (one_core, threads, starts):
        if not names or part.__name__ in names:
            part(out)


if __name__ == "__main__":
    report.run(benchmark)
