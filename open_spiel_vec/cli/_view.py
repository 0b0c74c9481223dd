"""`view`: the games of a file as one page."""

import argparse
import sys

from open_spiel_vec import _pages
from open_spiel_vec.cli import _flags

_PASSED_ON = ("first", "count", "search", "simulations", "seconds")


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="A .jsonl, .pgn or .sgf file, such as --save writes.")
    add("--out", required=True, metavar="PAGE.html", help="The page to write.")
    add("--player", help=f"Whose probabilities and values to show. {_flags.PLAYER}")
    add("--first", type=_flags.whole, default=1, help="The game to begin with: 1 by default.")
    add("--count", type=_flags.whole, help="How many games: by default, what takes 10 seconds.")
    _flags.add_effort(parser)
    _flags.add_switch(parser, "search", "The run searches with its network.", None)


def run(options: argparse.Namespace) -> None:
    out, passed = _pages.page_path(options.out), {x: getattr(options, x) for x in _PASSED_ON}
    page = _pages.view(options.file, options.player, **passed)
    page.save(out)
    for note in page.notes:
        print(note, file=sys.stderr)
    print(f"The page is {out}")
