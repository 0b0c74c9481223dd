"""`eval`: how well a player does against another."""

import argparse

import numpy as np
import pyspiel

from open_spiel_vec import _players
from open_spiel_vec._judging import Contest, Match, Results, SeatResult
from open_spiel_vec._players import RunPlayer
from open_spiel_vec._spiel import traits
from open_spiel_vec.cli import _exact, _flags
from open_spiel_vec.cli._table import format_estimate, format_json, format_table

_PASSED_ON = (
    *("player", "opponent", "game", "episodes", "greedy"),
    *("simulations", "seconds", "seed", "search", "max_episode_steps", "openings", "save"),
)
_SHARES, _RETURNS = ("win", "draw", "loss"), ("mean_return", "others_return", "total_return")
_HEADINGS = dict(zip(_RETURNS, ("mean return", "others' return", "sum"), strict=True))


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("player", help=_flags.PLAYER)
    add("--opponent", help="Likewise: random by default, and in a team the player itself.")
    add("--episodes", type=_flags.whole, help="On each side: 1000, or one for each opening.")
    _flags.add_manner(parser)
    _flags.add_match(parser, seed=0)
    _exact.define(parser)
    _flags.add_switch(parser, "json", "Print the results as JSON.", False)


def _table(rows: list[tuple[str, SeatResult]], fields: tuple[str, ...], names_player: bool) -> str:
    def cell(result: SeatResult, field: str) -> str:
        return format_estimate(getattr(result, field), ".1%" if field in _SHARES else ".3f")

    shows_cut = any(result.cut for _, result in rows)
    return format_table(
        [
            {
                **({"player": player} if names_player else {}),
                "seat": "all" if result.seat is None else result.seat,
                "episodes": result.episodes,
                **({"cut": result.cut} if shows_cut else {}),
                **{_HEADINGS.get(field, field): cell(result, field) for field in fields},
            }
            for player, result in rows
        ]
    )


def _columns(game: pyspiel.Game, match: Match) -> list[tuple[str, ...]]:
    """Those of each table."""
    if traits.is_cooperative(game):
        return [_RETURNS[:1]]
    if not traits.is_contest(game, match.sums):
        return [_RETURNS]
    more = [] if traits.has_fixed_sum(game, match.sums) else [(*_RETURNS[1:], "margin")]
    return [(*_SHARES, "mean_return"), *more]


def _manner(run: RunPlayer) -> str:
    if run.effort:
        return f"searches with {run.effort}{'' if run.greedy else ' and noise'}"
    if run.policy.run.looks_ahead:
        return f"looks one move ahead{'' if run.greedy else ', with noise'}"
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
    contest: Contest, match: Match, baselines: dict[str, Results], options: argparse.Namespace
) -> None:
    game, opponent, seats = contest.arena.game, options.opponent, match.results()
    sides = {"This run": contest.player, "The other run": contest.opponent}
    if manners := [f"{k} {_manner(x)}." for k, x in sides.items() if isinstance(x, RunPlayer)]:
        print(*manners)
    setting = f"Against {opponent or 'random'}"
    if traits.is_cooperative(game):
        team = f"In a team with {opponent or 'itself'}"
        setting = "Playing alone" if game.num_players() == 1 else team
    print(f"{setting}, with 95% confidence intervals:")
    name = "this run" if isinstance(contest.player, RunPlayer) else options.player
    rows = [(name, each) for each in [*seats, seats.pooled][: None if seats[1:] else 1]]
    rows += [(other, x.pooled if seats[1:] else x[0]) for other, x in baselines.items()]
    for fields in _columns(game, match):
        print(f"\n{_table(rows, fields, bool(baselines))}")
    if partners := [" and ".join(map(str, side)) for side in match.sides if side[1:]]:
        print(f"\nPartners share their episodes: seats {', and seats '.join(partners)}.")
    for remark in _remarks(seats, options.max_episode_steps, bool(options.openings)):
        print(f"\n{remark}")


def _baselines(contest: Contest, match: Match, opponent: str | None) -> dict[str, Results]:
    """What others earn in the player's place, where zero is not par."""
    game, players = contest.arena.game, {}
    is_even = len(set(map(len, match.sides))) == 1 and traits.has_fixed_sum(game, match.sums)
    is_zero_par = is_even and np.allclose(match.sums, 0, atol=1e-5 * np.ptp(contest.arena.bounds))
    if traits.is_cooperative(game) or not (is_zero_par or contest.player.is_random):
        players["random"] = _players.Player()
    if opponent and game.num_players() == 1 and not contest.opponent.is_random:
        players[opponent] = contest.opponent
    return {name: contest.play(player).results() for name, player in players.items()}


def run(options: argparse.Namespace) -> None:
    contest = Contest(**{name: getattr(options, name) for name in _PASSED_ON})
    player, game, match = contest.player, contest.arena.game, contest.play(contest.player)
    baselines = _baselines(contest, match, options.opponent)
    figures, why_not = _exact.figures(game, [player], options.exploitability)
    exact = figures[0] if figures else None
    if options.json:
        facts = {"game": str(game), "player": options.player, "opponent": options.opponent}
        facts |= {"greedy": getattr(player, "greedy", False), "exploitability": exact}
        facts |= {"why_no_exploitability": why_not or None, "seats": (seats := match.results())}
        pooled = {name: each.pooled for name, each in baselines.items()}
        facts |= {"pooled": seats.pooled, "baselines": baselines, "pooled_baselines": pooled}
        return print(format_json(facts))
    if exact is not None:
        print(f"exploitability: {exact:.4f} (exact, of the stochastic policy)\n")
    elif why_not:
        print(f"{why_not}\n")
    _print(contest, match, baselines, options)
