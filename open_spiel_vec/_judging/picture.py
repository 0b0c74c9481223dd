"""Draws a tournament."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from open_spiel_vec._judging.estimates import Estimate
from open_spiel_vec._runs.folder import write_atomically


def _draw_strength(
    axes: Axes, label: str, estimates: Mapping[str, Estimate], steps: Mapping[str, int] | None
) -> None:
    names = list(steps or estimates)
    means, lows, highs = np.array([estimates[name] for name in names]).T
    errors = [means - lows, highs - means]
    if not steps:
        axes.errorbar(means, range(len(names)), xerr=errors, fmt="o", capsize=3)
        axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
        return
    axes.errorbar(list(steps.values()), means, yerr=errors, fmt="o-", capsize=3)
    axes.set(xlabel="steps", ylabel=label)
    for name in estimates.keys() - steps.keys():
        axes.axhline(estimates[name].mean, color="grey", linestyle="--", label=name)
        axes.legend()


def _draw_exploitability(
    axes: Axes, steps: Mapping[str, int], figures: Mapping[str, float]
) -> None:
    names = [name for name in steps if name in figures]
    axes.plot([steps[name] for name in names], [figures[name] for name in names], "o-")
    axes.set(xlabel="steps", ylabel="exact exploitability", ylim=(0, None))


def _draw_payoffs(axes: Axes, names: list[str], payoffs: np.ndarray) -> None:
    places = range(len(names))
    reach = 1.5 * np.abs(np.nan_to_num(payoffs)).max() or 1  # Pale enough for black figures.
    axes.imshow(payoffs, cmap="RdBu", vmin=-reach, vmax=reach)
    for (row, column), value in np.ndenumerate(payoffs):
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7)
    axes.set_xticks(places, names, rotation=45, ha="right")
    axes.set_yticks(places, names)
    axes.set_title("a row's mean return with a column")


def save(
    path: str | os.PathLike[str],
    title: str,
    measure: str,
    strengths: Mapping[str, Estimate],
    payoffs: np.ndarray,
    steps: Mapping[str, int] | None,
    exploitability: Mapping[str, float] | None,
) -> None:
    panels = 3 if steps and exploitability else 2
    with matplotlib.rc_context({"text.parse_math": False}):  # A name may hold dollar signs.
        figure = Figure(figsize=(6.5 * panels, 6), layout="constrained")
        figure.suptitle(title)
        left, *middle, right = figure.subplots(1, panels)
        _draw_strength(left, measure, strengths, steps)
        if steps and exploitability:
            _draw_exploitability(middle[0], steps, exploitability)
        _draw_payoffs(right, list(strengths), payoffs)
        ending = Path(path).suffix[1:] or "png"
        figure.savefig(image := io.BytesIO(), format=ending.lower(), dpi=90)
    write_atomically(Path(path).with_suffix(f".{ending}"), image.getvalue())
