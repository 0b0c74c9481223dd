"""The charts in the docs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure


def bars(rates: Mapping[str, Mapping[str, float]], title: str, path: str) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes, names = figure.subplots(), list(next(iter(rates.values())))
    width = 0.8 / len(names)
    for i, name in enumerate(names):
        places = np.arange(len(rates)) + (i - (len(names) - 1) / 2) * width
        axes.bar(places, [by_name[name] for by_name in rates.values()], width, label=name)
    labels = [game.replace("(board_size=9)", " 9x9") for game in rates]
    axes.set_xticks(range(len(rates)), labels, fontsize=9, rotation=20, ha="right")
    axes.set(yscale="log", title=title, ylabel="steps a second (log scale)")
    figure.legend(loc="outside lower center", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=100)


def lines(rates: Mapping[int, Mapping[str, float]], title: str, path: str) -> None:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    for name in next(iter(rates.values())):
        axes.plot(list(rates), [by_name[name] for by_name in rates.values()], "o-", label=name)
    axes.set(
        title=title, xlabel="envs", ylabel="steps a second", xticks=list(rates), ylim=(0, None)
    )
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)
