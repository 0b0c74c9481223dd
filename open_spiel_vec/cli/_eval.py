"""`eval`: how well a trained run plays."""

from typing import TYPE_CHECKING

from absl import flags

from open_spiel_vec import selfplay
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import define

if TYPE_CHECKING:
    from open_spiel_vec.selfplay._matches import SeatResult

ARGUMENT_COUNTS = range(1, 2)


def define_flags(values: flags.FlagValues) -> None:
    define(values, "opponent", str, "random", "random, mcts, or another run's folder.")
    define(values, "episodes", int, 1000, "Episodes in each seat.")
    define(
        values, "greedy", bool, None, "By default, with perfect information, unless facing a run."
    )
    define(values, "search", bool, False, "Whether the run searches with its network.")
    define(values, "simulations", int, 100, "For each move of MCTS, and of the run if it searches.")
    define(values, "seed", int, 0, "Seeds the deals and both sides' choices.")


def _row(seat: "SeatResult", shares: tuple[str, ...] = ()) -> dict[str, object]:
    return {
        "seat": seat.seat,
        "episodes": seat.episodes,
        **{name: "{:.1%} ({:.1%} to {:.1%})".format(*getattr(seat, name)) for name in shares},
        "mean return": "{:.3f} ({:.3f} to {:.3f})".format(*seat.mean_return),
    }


def run(folders: list[str], options: flags.FlagValues) -> None:
    with needs_extra("train"):
        from open_spiel_vec.selfplay._evaluation import Contest

    contest, opponent = Contest(folders[0], **options.flag_values_dict()), options.opponent
    game, seats = contest.policy.game, contest.results()
    if (exploitability := selfplay.exploitability(folders[0])) is not None:
        print(f"exploitability: {exploitability:.4f} (exact, of the stochastic policy)\n")
    manner = "plays its likeliest action" if contest.policy.greedy else "samples from its policy"
    if options.search:
        noise = "" if contest.policy.greedy else " and noise"
        manner = f"searches with {options.simulations:,} simulations{noise}"
    print(f"This run {manner}.", *["The other run samples from its policy."] * contest.faces_run)
    kind, is_alone = game.get_type(), game.num_players() == 1
    if is_alone or kind.utility == kind.Utility.IDENTICAL:  # There is nobody to beat.
        players = {"this run": seats, "random": contest.baseline(None)}
        if is_alone and contest.opponent:
            players[opponent] = contest.baseline(contest.opponent)
        rows = [{"player": name, **_row(seat)} for name, each in players.items() for seat in each]
        setting = "Playing alone" if is_alone else f"In a team with {opponent}"
    else:
        rows = [_row(seat, ("win", "draw", "loss")) for seat in seats]
        setting = f"Against {opponent}"
    print(f"{setting}, with 95% confidence intervals:\n")
    print(_timing.format_table(rows))
