"""`games`: each game's sizes and engine, or why it is unsupported."""

import argparse
import contextlib
import os
from collections.abc import Iterator

import open_spiel_vec as osv
from open_spiel_vec._spiel import games


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("games", nargs="*", metavar="game", help="By default, all are listed.")


@contextlib.contextmanager
def _stderr_silenced() -> Iterator[None]:
    """OpenSpiel's C++ prints every error that it raises."""
    original = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


def run(options: argparse.Namespace) -> None:
    osv.make("tic_tac_toe")  # Warns once, aloud, if the compiled engines are missing.
    names = options.games or games.names()
    line = f"{{:{max(4, *map(len, names))}}}  {{:>7}}  {{:>7}}  {{:>7}}  {{:12}}  {{}}"
    print(line.format("game", "players", "actions", "tensor", "moves", "engine"))
    for name in names:
        try:
            with _stderr_silenced(), osv.make(name) as env:
                spec = env.spec
        except osv.UnsupportedGameError as refusal:
            reason = " ".join(str(refusal).split())
            print(f"{line.format(name, *[''] * 5).rstrip()}  unsupported: {reason}")
            continue
        moves = "simultaneous" if spec.is_simultaneous else "turn-based"
        sizes = spec.num_players, spec.num_actions, spec.info_state_size
        print(line.format(name, *sizes, moves, env.engine))
