"""`eval`: how well a player does against another."""

from absl import flags

from open_spiel_vec import selfplay
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import define, define_match
from open_spiel_vec.selfplay import _games, _players
from open_spiel_vec.selfplay._evaluation import Contest
from open_spiel_vec.selfplay._matches import SeatResult

ARGUMENT_COUNTS = range(1, 2)


def define_flags(values: flags.FlagValues) -> None:
    define_match(values, seed=0)
    define(
        values, "opponent", str, None, "random, mcts or a run's folder. A team plays with itself."
    )
    define(values, "episodes", int, 1000, "Episodes in each seat.")
    define(
        values, "greedy", bool, None, "By default, with perfect information, unless facing a run."
    )
    define(values, "search", bool, False, "Whether the run searches with its network.")


def _row(seat: SeatResult, shares: tuple[str, ...] = ()) -> dict[str, object]:
    return {
        "seat": seat.seat,
        "episodes": seat.episodes,
        **{name: "{:.1%} ({:.1%} to {:.1%})".format(*getattr(seat, name)) for name in shares},
        "mean return": "{:.3f} ({:.3f} to {:.3f})".format(*seat.mean_return),
    }


def _describe_run(folder: str, contest: Contest, options: flags.FlagValues) -> None:
    if (exploitability := selfplay.exploitability(folder)) is not None:
        print(f"exploitability: {exploitability:.4f} (exact, of the stochastic policy)\n")
    manner = "plays its likeliest action" if contest.is_greedy else "samples from its policy"
    if options.search:
        noise = "" if contest.is_greedy else " and noise"
        manner = f"searches with {options.simulations:,} simulations{noise}"
    faces_run = isinstance(contest.opponent, _players.Network)
    print(f"This run {manner}.", *["The other run samples from its policy."] * faces_run)


def run(words: list[str], options: flags.FlagValues) -> None:
    contest, opponent = Contest(words[0], **options.flag_values_dict()), options.opponent
    game, seats = contest.arena.game, contest.results(contest.player)
    if contest.is_run:
        _describe_run(words[0], contest, options)
    if _games.is_cooperative(game):
        name, is_alone = "this run" if contest.is_run else words[0], game.num_players() == 1
        players = {name: seats, "random": contest.results(_players.Player())}
        if is_alone and not contest.opponent.is_random:
            players[opponent] = contest.results(contest.opponent)
        rows = [{"player": name, **_row(seat)} for name, each in players.items() for seat in each]
        setting = "Playing alone" if is_alone else f"In a team with {opponent or 'itself'}"
    else:
        rows = [_row(seat, ("win", "draw", "loss")) for seat in seats]
        setting = f"Against {opponent or 'random'}"
    print(f"{setting}, with 95% confidence intervals:\n")
    print(_timing.format_table(rows))
