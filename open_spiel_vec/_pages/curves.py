"""The learning curves of several runs in one picture."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from open_spiel_vec import UsageError
from open_spiel_vec._runs import checkpoint, folder, metrics
from open_spiel_vec._runs.record import Run

Facts = dict[str, object]

_METHOD = ("game", "algorithm", "preset", "network")
_DETAILS = ("opponent", "init", "ranks", "observation_type", "rules")
_POINTS = 200
_DASHES = ("-", "--", ":", "-.")


class Group(NamedTuple):
    """Runs that differ only in their seed."""

    facts: Facts
    histories: list[metrics.History]


def _facts(run: Run) -> Facts:
    minutes = run.target_seconds and run.target_seconds / 60
    named = {name: getattr(run, name) for name in (*_METHOD, *_DETAILS)}
    limits = {"steps": run.target_steps, "minutes": minutes}  # Schedules follow these.
    return named | limits | run.settings | run.network_options


def _groups(paths: Sequence[Path]) -> list[Group]:
    runs = (run.resolve() for path in paths for run in folder.runs_in(path) or [path])
    groups: list[Group] = []
    for path in dict.fromkeys(runs):
        run, _ = checkpoint.load(path)
        if (facts := _facts(run)) not in (known := [group.facts for group in groups]):
            groups.append(Group(facts, []))
        history = metrics.History(path, run.steps, run.columns)
        groups[[*known, facts].index(facts)].histories.append(history)
    return groups


def _label(group: Group, groups: Sequence[Group]) -> str:
    """Settings are compared within one method, since two methods differ in nearly all."""
    own = group.facts

    def differences(names: Sequence[str], others: Sequence[Facts]) -> list[str]:
        differing = [name for name in names if any(x.get(name) != own[name] for x in others)]
        return [f"{name}={own[name]}" for name in differing]

    everyone = [each.facts for each in groups]
    alike = [facts for facts in everyone if not differences(_METHOD, [facts])]
    words = differences([*_METHOD, *_DETAILS], everyone) + differences(list(own), alike)
    count = len(group.histories)
    return f"{', '.join(dict.fromkeys(words)) or own['algorithm']} ({count} run{'s' * (count > 1)})"


def _draw(axes: Axes, group: Group, x: str, metric: str, look: Line2D) -> None:
    curves = [each for history in group.histories if (each := history.series(x, metric)).size]
    if not curves:
        return
    places, values = curves[0]
    if len(curves) > 1:  # Runs log at different places, and one may have stopped early.
        places = np.unique(np.concatenate([each[0] for each in curves]))
        places = places[np.linspace(0, len(places) - 1, min(len(places), _POINTS), dtype=int)]
        each_run = np.array([np.interp(places, xs, ys, np.nan, np.nan) for xs, ys in curves])
        values = np.nanmean(each_run, axis=0)
        band = np.array([places, np.nanmin(each_run, axis=0), np.nanmax(each_run, axis=0)])
    elif metric == metrics.AGAINST_RANDOM[0]:
        band = np.hstack([each.series(x, *metrics.AGAINST_RANDOM[1:]) for each in group.histories])
    else:
        band = np.empty((3, 0))
    marker = "." if len(places) < 20 else ""
    axes.plot(places, values, color=look.get_color(), linestyle=look.get_linestyle(), marker=marker)
    axes.fill_between(*band, color=look.get_color(), alpha=0.2, linewidth=0)


def figure(paths: Sequence[Path], x: str, wanted: Sequence[str]) -> Figure:
    groups = _groups(paths)
    histories = [history for group in groups for history in group.histories]
    logged = {name for each in histories for name in each.header if each.series(x, name).size}
    if not logged:
        raise UsageError(f"none of these runs has a row in its {folder.METRICS}")
    if unknown := [name for name in wanted if name not in logged]:
        raise UsageError(f"no run has logged {unknown[0]}. There are: {', '.join(sorted(logged))}")
    names = list(dict.fromkeys(wanted)) or [name for name in metrics.PANELS if name in logged]
    columns, rows = min(3, len(names)), -(-len(names) // 3)
    size = max(7, 4 * columns), 3.2 * rows + 1 + 0.25 * len(groups)
    drawn = Figure(figsize=size, layout="constrained")
    drawn.suptitle(", ".join(dict.fromkeys(str(each.facts["game"]) for each in groups)), wrap=True)
    looks = [Line2D([], [], c=f"C{i % 10}", ls=_DASHES[i // 10 % 4]) for i in range(len(groups))]
    for place, name in enumerate(names, 1):
        axes = drawn.add_subplot(rows, columns, place, title=name.replace("_", " "), xlabel=x)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for group, look in zip(groups, looks, strict=True):
            _draw(axes, group, x, name, look)
    labels = [textwrap.fill(_label(group, groups), 11 * int(size[0])) for group in groups]
    key = "A band spans the runs of a line. For one run, it is a 95% interval."
    drawn.legend(looks, labels, loc="outside lower center", title=key, frameon=False)
    return drawn


def save(paths: Sequence[Path], out: Path, x: str, wanted: Sequence[str]) -> None:
    if (kind := out.suffix[1:].lower()) not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"--out must end in .png, .svg, .pdf or the like, unlike {out}")
    with matplotlib.rc_context({"text.parse_math": False}):  # A name may hold dollar signs.
        figure(paths, x, wanted).savefig(image := io.BytesIO(), format=kind, dpi=100)
    out.parent.mkdir(parents=True, exist_ok=True)
    folder.write_atomically(out, image.getvalue())
