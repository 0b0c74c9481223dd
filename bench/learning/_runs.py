"""What the tables share: their runs, and how a figure is written."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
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


def folder_of(game: str, **options: Any) -> Path:
    words = [game, *(f"{k} {getattr(x, 'name', x)}" for k, x in sorted(options.items()))]
    return Path(OUT.value, re.sub(r"[^\w.]+", "-", " ".join(words)))


def remembered(run: Path, name: str, work: Callable[..., Row], *arguments: Any) -> Row:
    """The cells that `work` gives, which the run's folder keeps for an interrupted benchmark."""
    if not (path := run / f"{name}.json").exists():
        folder.write_atomically(path, json.dumps(work(*arguments)).encode())
    return dict(json.loads(path.read_bytes()))


def trained(game: str, *, steps: float = 0, minutes: float = 0, **options: Any) -> Path:
    """The folder of that run, which is trained or finished first if it has to be."""
    options |= {"steps": scaled(steps)} if steps else {"minutes": minutes * SCALE.value}
    run = folder_of(game, **options)
    selfplay.train(game, run, resume=folder.holds_run(run), **options)
    return run


def steps_of(run: Path) -> str:
    return f"{selfplay.load_policy(run).steps / 1e6:.3g}M"


def share(estimate: Iterable[float]) -> str:
    return format_estimate(estimate, ".0%")
