"""`eval`: how well a player does against another."""

import argparse

from open_spiel_vec import _players
from open_spiel_vec._judging import Contest, SeatResult
from open_spiel_vec._players import RunPlayer
from open_spiel_vec._spiel import traits
from open_spiel_vec.cli import _exact, _flags
from open_spiel_vec.cli._table import format_json, format_table

_PASSED_ON = (
    *("player", "opponent", "game", "episodes", "greedy"),
    *("simulations", "seed", "search", "max_episode_steps", "openings", "save"),
)


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("player", help=_flags.PLAYER)
    add("--opponent", help="Likewise: random by default, and in a team the player itself.")
    add("--episodes", type=_flags.whole, help="In each seat: 1000, or one for each opening.")
    _flags.add_manner(parser)
    _flags.add_match(parser, seed=0)
    _exact.define(parser)
    _flags.add_switch(parser, "json", "Print the results as JSON.", False)


def _row(seat: SeatResult, shares: tuple[str, ...], shows_cut: bool) -> dict[str, object]:
    return {
        "seat": seat.seat,
        "episodes": seat.episodes,
        **{name: "{:.1%} ({:.1%} to {:.1%})".format(*getattr(seat, name)) for name in shares},
        **({"cut": seat.cut} if shows_cut else {}),
        "mean return": "{:.3f} ({:.3f} to {:.3f})".format(*seat.mean_return),
    }


def _manner(run: RunPlayer) -> str:
    if run.simulations:
        return f"searches with {run.simulations:,} simulations{'' if run.greedy else ' and noise'}"
    return "plays its likeliest action" if run.greedy else "samples from its policy"


def _remarks(seats: list[SeatResult], limit: int, has_openings: bool) -> list[str]:
    remarks, counts = [], " and ".join(f"{seat.independent:,}" for seat in seats)
    if moves := seats[0].opening_moves:
        remarks.append(
            f"These players would repeat one game, so each opened with {moves} random moves. The "
            f"intervals count the distinct games: {counts}."
        )
    elif has_openings and any(seat.independent < seat.episodes for seat in seats):
        remarks.append(
            f"Some games were repeated. The intervals count the distinct ones: {counts}."
        )
    elif seats[0].independent < seats[0].episodes:
        remarks.append("Every episode in a seat was the same game, so the intervals count it once.")
    if any(seat.cut for seat in seats):
        remarks.append(f"Episodes that were cut at {limit:,} steps are not in the mean return.")
    return remarks


def _print(
    contest: Contest, results: dict[str, list[SeatResult]], options: argparse.Namespace
) -> None:
    game, opponent = contest.arena.game, options.opponent
    sides = {"This run": contest.player, "The other run": contest.opponent}
    if manners := [f"{k} {_manner(x)}." for k, x in sides.items() if isinstance(x, RunPlayer)]:
        print(*manners)
    seats, shows_cut = next(iter(results.values())), any(x.cut for y in results.values() for x in y)
    if traits.is_cooperative(game):
        rows = [
            {"player": k, **_row(x, (), shows_cut)} for k, each in results.items() for x in each
        ]
        team = f"In a team with {opponent or 'itself'}"
        setting = "Playing alone" if game.num_players() == 1 else team
    else:
        rows = [_row(seat, ("win", "draw", "loss"), shows_cut) for seat in seats]
        setting = f"Against {opponent or 'random'}"
    print(f"{setting}, with 95% confidence intervals:\n\n{format_table(rows)}")
    for remark in _remarks(seats, options.max_episode_steps, bool(options.openings)):
        print(f"\n{remark}")


def run(options: argparse.Namespace) -> None:
    contest = Contest(**{name: getattr(options, name) for name in _PASSED_ON})
    player, game, seats = contest.player, contest.arena.game, contest.results(contest.player)
    is_run, others = isinstance(player, RunPlayer), {}
    if traits.is_cooperative(game):
        others["random"] = contest.results(_players.Player())
        if game.num_players() == 1 and not contest.opponent.is_random:
            others[options.opponent] = contest.results(contest.opponent)
    figures, why_not = _exact.figures(game, [player], options.exploitability)
    exact = figures[0] if figures else None
    if options.json:
        facts = {"game": str(game), "player": options.player, "opponent": options.opponent}
        facts |= {"greedy": getattr(player, "greedy", False), "exploitability": exact}
        facts |= {"why_no_exploitability": why_not or None}
        return print(format_json(facts | {"seats": seats, "baselines": others}))
    if exact is not None:
        print(f"exploitability: {exact:.4f} (exact, of the stochastic policy)\n")
    elif why_not:
        print(f"{why_not}\n")
    _print(contest, {"this run" if is_run else options.player: seats, **others}, options)
