"""`serve`: a player as an engine, for board programs and tournament managers."""

import argparse
import io
import sys

from open_spiel_vec import _judging
from open_spiel_vec._outside import serving
from open_spiel_vec.cli import _flags


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("player", help="A run's folder, or mcts.")
    add("--game", help="Needed for mcts: chess, go or hex, with any parameters.")
    usual = f"as many as a clock allows, or else {serving.USUAL_SIMULATIONS}"
    add("--simulations", type=_flags.whole, help=f"The most for a move. By default, {usual}.")
    add("--seconds", type=float, help="The most time for a move. A clock may allow less.")
    add("--seed", type=_flags.whole, help="Seeds the search.")


def run(options: argparse.Namespace) -> None:
    if isinstance(sys.stdin, io.TextIOWrapper):  # Bytes that are no text make only a bad command.
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    player = _judging.resolve(options.player, "the player")
    game = _judging.Arena(options.game, [player]).game
    serving.serve(player, game, options.simulations, options.seconds, options.seed, sys.stdin)
