"""`rate`: Elo and payoffs of several players, or of one run over time."""

import argparse
import os
from pathlib import Path

import numpy as np

from open_spiel_vec import UsageError, _judging, selfplay
from open_spiel_vec._runs import folder
from open_spiel_vec._spiel import games
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.cli import _exact, _flags
from open_spiel_vec.cli._table import format_estimate, format_json, format_table

_MOST_SELVES = 12  # The matches grow with the square of this.
_PASSED_ON = (
    *("game", "episodes", "simulations", "seconds"),
    *("seed", "max_episode_steps", "openings", "save"),
)


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("players", nargs="+", metavar="player", help=f"{_flags.PLAYER} Or a folder of runs.")
    add(
        "--episodes",
        type=_flags.whole,
        help="For each pair and side: 200, or one for each opening.",
    )
    add("--picture", help="ratings.png by default: here, or in a lone folder.")
    _flags.add_match(parser, seed=0)
    _exact.define(parser)
    _flags.add_switch(parser, "json", "Print the results as JSON.", False)


def _selves(run: Path) -> dict[int, Path]:
    """By their steps: the run as it stands, and earlier selves that are evenly spread."""
    now = selfplay.load_policy(run).steps
    kept = [steps for steps in folder.earlier_steps(run) if steps < now]
    spread = np.linspace(0, len(kept), min(len(kept), _MOST_SELVES - 1), endpoint=False, dtype=int)
    return {kept[i]: folder.earlier_self(run, kept[i]) for i in spread} | {now: run}


def _runs_in(word: str) -> list[str]:
    """A folder of runs stands for them all."""
    if word in ("random", "mcts") or not os.path.isdir(word) or folder.holds_run(Path(word)):
        return [word]
    return list(map(str, folder.runs_in(Path(word)))) or [word]


def _print(result: "selfplay.Tournament") -> None:
    columns = {"Elo": result.elo, "mean return": result.mean_return}
    columns |= {"others' return": result.others_return, "sum": result.total_return}
    rows: list[dict[str, object]] = [{"player": name} for name in result.names]
    for title, estimates in columns.items():
        for row, estimate in zip(rows, estimates.values(), strict=False):
            row[title] = format_estimate(estimate, ".0f" if title == "Elo" else ".3f")
    heading = "With nobody to beat, each one's return in self-play"
    if result.elo or result.total_return:
        heading = "Ratings" if result.elo else "Returns against every player, itself included"
    print(f"{heading}, with 95% confidence intervals:\n\n{format_table(rows)}\n")
    cells = np.dstack([result.payoffs, result.payoff_intervals])
    rows = [
        {"": name, **dict(zip(result.names, map(format_estimate, row), strict=True))}
        for name, row in zip(result.names, cells, strict=True)
    ]
    print(f"A row's mean return when a column has the other sides:\n\n{format_table(rows)}")
    if result.cut:
        print(f"\n{result.cut:,} episodes were cut at the step limit. Their deals are left out.")


def _judge(
    selves: dict[str, Path], game: str | None, is_wanted: bool | None
) -> tuple[dict[str, float], str]:
    players = [_judging.resolve(path) for path in selves.values()]
    if game:
        for player in players:
            player.accept(games.load(game))
    figures, why_not = _exact.figures(players[0].game, players, is_wanted)
    return dict(zip(selves, figures, strict=False)), why_not


def run(options: argparse.Namespace) -> None:
    given, words = options.players, [run for word in options.players for run in _runs_in(word)]
    with needs_extra("train"):
        from matplotlib.backend_bases import FigureCanvasBase
    picture = Path(options.picture or Path(given[0] if len(given) == 1 else "", "ratings.png"))
    if picture.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UsageError(f"--picture must end in .png, .svg, .pdf or the like, unlike {picture}")
    players: dict[str, str | Path] = {word: word for word in words}
    if len(players) < len(words):
        raise UsageError(f"{max(words, key=words.count)} is named twice")
    if options.exploitability and len(words) > 1:
        raise UsageError("--exploitability follows one run over time. For others, use `eval`.")
    steps, named = None, {}
    if len(words) == 1:
        selves = _selves(Path(words[0]))
        steps = {f"{count:,} steps": count for count in selves}
        named = {name: selves[count] for name, count in steps.items()}
        players = {"random": "random", **named}
    result = selfplay.tournament(players, **{name: getattr(options, name) for name in _PASSED_ON})
    exact: dict[str, float] = {}
    try:
        if not options.json:
            _print(result)
        exact, why_not = _judge(named, options.game, options.exploitability) if named else ({}, "")
        if options.json:
            facts = {"payoffs": result.payoffs.tolist(), "steps": steps, "picture": str(picture)}
            facts["payoff_intervals"] = result.payoff_intervals.tolist()
            judged = {"exploitability": exact or None, "why_no_exploitability": why_not or None}
            return print(format_json(vars(result) | facts | judged))
        if rows := [{"player": k, "exploitability": f"{x:.4f}"} for k, x in exact.items()]:
            print(f"\nWhat a best response gains, exactly:\n\n{format_table(rows)}")
        elif why_not:
            print(f"\n{why_not}")
    finally:  # Even if nobody reads the output to its end.
        picture.parent.mkdir(parents=True, exist_ok=True)
        result.plot(picture, steps, exact)
    print(f"\nThe picture is {picture}")
    if steps and len(steps) == 1:
        print("This run has no earlier selves. `train --keep_every=STEPS` keeps them.")
