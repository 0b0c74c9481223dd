"""`plot`: the learning curves of several runs in one picture."""

import argparse
from pathlib import Path

from open_spiel_vec._system.extras import needs_extra


def _path(word: str) -> Path:
    return Path(word).expanduser()


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=_path, metavar="run", help="A run's folder, or a folder of runs.")
    add("--out", required=True, type=_path, metavar="PICTURE", help="A .png, .svg or .pdf file.")
    add("--x", choices=["steps", "seconds"], default="steps", help="The axis: steps by default.")
    add(
        "--metric", action="append", default=[], help="A column of metrics.csv. It may be repeated."
    )


def run(options: argparse.Namespace) -> None:
    with needs_extra("train"):
        from open_spiel_vec._pages import curves
    curves.save(options.runs, options.out, options.x, options.metric)
    print(f"The picture is {options.out}")
