"""What the tables share: their runs, and how a figure is written."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from open_spiel_vec import selfplay
from open_spiel_vec._runs import folder
from open_spiel_vec.cli._table import format_estimate

OUT = flags.DEFINE_string("out", "runs/results", "Where the runs are kept.")
ONLY = flags.DEFINE_string("only", "", "Make only the rows whose case holds this text.")
SCALE = flags.DEFINE_float("scale", 1, "Multiplies every run's length and match, for a trial.")
Row = dict[str, object]
_Case = TypeVar("_Case")


def chosen(cases: Iterable[_Case]) -> Iterator[_Case]:
    return (each for each in cases if ONLY.value in str(each))


def scaled(count: float) -> int:
    return max(2, round(count * SCALE.value))


def trained(game: str, *, steps: float = 0, minutes: float = 0, **options: Any) -> Path:
    """The folder of that run, which is trained or finished first if it has to be."""
    options |= {"steps": scaled(steps)} if steps else {"minutes": minutes * SCALE.value}
    words = [game, *(f"{k} {getattr(x, 'name', x)}" for k, x in sorted(options.items()))]
    run = Path(OUT.value, re.sub(r"[^\w.]+", "-", " ".join(words)))
    selfplay.train(game, run, resume=folder.holds_run(run), **options)
    return run


def steps_of(run: Path) -> str:
    return f"{selfplay.load_policy(run).steps / 1e6:.3g}M"


def share(estimate: Iterable[float]) -> str:
    return format_estimate(estimate, ".0%")
