"""`eval`: how well a trained run plays."""

from absl import flags

from open_spiel_vec import selfplay
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._flags import define

ARGUMENT_COUNTS = range(1, 2)


def define_flags(values: flags.FlagValues) -> None:
    define(values, "opponent", str, "random", "random, mcts, or another run's folder.")
    define(values, "episodes", int, 1000, "Episodes in each seat.")
    define(values, "greedy", bool, None, "By default, only in games of perfect information.")
    define(values, "simulations", int, 100, "MCTS simulations for each move.")
    define(values, "seed", int, 0, "Seeds the deals and both sides' choices.")


def run(folders: list[str], options: flags.FlagValues) -> None:
    seats = selfplay.evaluate(folders[0], **options.flag_values_dict())
    if (exploitability := selfplay.exploitability(folders[0])) is not None:
        print(f"exploitability: {exploitability:.4f} (exact, of the stochastic policy)\n")
    rows = [
        {
            "seat": seat.seat,
            "episodes": seat.episodes,
            **{
                name: "{:.1%} ({:.1%} to {:.1%})".format(*getattr(seat, name))
                for name in ("win", "draw", "loss")
            },
            "mean return": "{:.3f} ({:.3f} to {:.3f})".format(*seat.mean_return),
        }
        for seat in seats
    ]
    print(f"Against {options.opponent}, with 95% confidence intervals:\n")
    print(_timing.format_table(rows))
