"""`rate`: Elo and payoffs of several players, or of one run over time."""

import sys
from pathlib import Path

import numpy as np
from absl import flags

from open_spiel_vec import UsageError, selfplay
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import define, define_match
from open_spiel_vec.selfplay import _folder

ARGUMENT_COUNTS = range(1, sys.maxsize)
_MOST_SELVES = 12  # The matches grow with the square of this.


def define_flags(values: flags.FlagValues) -> None:
    define_match(values, seed=0)
    define(values, "episodes", int, 200, "Episodes for each pair and seat.")
    define(values, "picture", str, None, "ratings.png by default: here, or in a lone run's folder.")


def _selves(folder: Path) -> dict[int, Path]:
    """By their steps: the run as it stands, and earlier selves that are evenly spread."""
    with needs_extra("train"):
        from open_spiel_vec.selfplay import _checkpoint
    now = _checkpoint.load(folder)[0].counters["steps"]
    kept = [steps for steps in _folder.earlier_steps(folder) if steps < now]
    spread = np.linspace(0, len(kept), min(len(kept), _MOST_SELVES - 1), endpoint=False, dtype=int)
    return {kept[i]: _folder.earlier_self(folder, kept[i]) for i in spread} | {now: folder}


def _print(result: "selfplay.Tournament") -> None:
    rows: list[dict[str, object]] = []
    for name in result.names:
        elo = {"Elo": "{:.0f} ({:.0f} to {:.0f})".format(*result.elo[name])} if result.elo else {}
        mean = "{:.3f} ({:.3f} to {:.3f})".format(*result.mean_return[name])
        rows.append({"player": name, **elo, "mean return": mean})
    heading = "Ratings" if result.elo else "With nobody to beat, each one's return in self-play"
    print(f"{heading}, with 95% confidence intervals:\n\n{_timing.format_table(rows)}\n")
    rows = [
        {"": name, **{other: f"{x:.3f}" for other, x in zip(result.names, row, strict=True)}}
        for name, row in zip(result.names, result.payoffs, strict=True)
    ]
    print(f"A row's mean return when a column has the other seats:\n\n{_timing.format_table(rows)}")


def run(words: list[str], options: flags.FlagValues) -> None:
    with needs_extra("train"):
        from matplotlib.backend_bases import FigureCanvasBase
    picture = Path(options.picture or Path(words[0] if len(words) == 1 else "", "ratings.png"))
    if picture.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"--picture must end in .png, .svg, .pdf or the like, unlike {picture}")
    players: dict[str, str | Path] = {word: word for word in words}
    if len(players) < len(words):
        raise UsageError(f"{max(words, key=words.count)} is named twice")
    steps = None
    if len(words) == 1:
        selves = _selves(Path(words[0]))
        steps = {f"{count:,} steps": count for count in selves}
        players = {"random": "random"} | {name: selves[count] for name, count in steps.items()}
    given = {name: getattr(options, name) for name in ("game", "episodes", "simulations", "seed")}
    result = selfplay.tournament(players, **given)
    _print(result)
    picture.parent.mkdir(parents=True, exist_ok=True)
    result.plot(picture, steps)
    print(f"\nThe picture is {picture}")
    if steps and len(steps) == 1:
        print("This run has no earlier selves. `train --keep_every=STEPS` keeps them.")
