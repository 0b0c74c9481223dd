"""The kinds of flag that argparse lacks, and the flags that commands share."""

import argparse
import decimal

from open_spiel_vec import _judging

PLAYER = "A run's folder, random, mcts, or an engine: gtp:COMMAND or uci:COMMAND."
_TRUTHS = {True: ("true", "True", "t", "1"), False: ("false", "False", "f", "0")}


def whole(word: str) -> int:
    """Also 1e6 and 1_000_000."""
    try:
        number = decimal.Decimal(word)
        if number.adjusted() < 100 and number == int(number):
            return int(number)
    except (ArithmeticError, ValueError):
        pass
    raise argparse.ArgumentTypeError(f"{word!r} is not a whole number")


def add_switch(
    parser: argparse._ActionsContainer, name: str, text: str, default: bool | None
) -> None:
    """As absl spells them: --name, --noname and --name=false. No form takes the next word."""
    for value, words in _TRUTHS.items():
        hidden = [f"--{name}={word}" for word in words] + [f"--no{name}"] * (not value)
        parser.add_argument(
            *hidden,
            dest=name,
            action="store_const",
            const=value,
            default=default,
            help=argparse.SUPPRESS,
        )
    opposite = f" --no{name} is the opposite." * (default is None)
    parser.add_argument(f"--{name}", action="store_true", default=default, help=text + opposite)


def add_effort(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--simulations", type=whole, help="For each move of a search: 100, or what --seconds allow."
    )
    add("--seconds", type=float, help="The time for each move of a search. It makes a run search.")


def add_match(parser: argparse.ArgumentParser, seed: int | None) -> None:
    add = parser.add_argument
    add("--game", help="Needed when no player is a run. A run also plays a variant of equal sizes.")
    add_effort(parser)
    add("--seed", type=whole, default=seed, help="Seeds the deals and the players' choices.")
    add(
        "--max_episode_steps",
        type=whole,
        default=_judging.MOST_EPISODE_STEPS,
        help="A game that lasts longer is reported as cut: %(default)s by default.",
    )
    add("--openings", metavar="FILE", help="Start from the games of a PGN, EPD or SGF file.")
    add("--save", metavar="FILE", help="Add the games to a .pgn, .sgf or .jsonl file.")


def add_manner(parser: argparse.ArgumentParser) -> None:
    usual = "By default it does with perfect information or in a team."
    add_switch(parser, "greedy", f"The run plays its likeliest action. {usual}", None)
    add_switch(parser, "search", "The run searches with its network.", None)
