"""`train`: self-play into a folder."""

import dataclasses
import shlex
import sys

from absl import flags

from open_spiel_vec import selfplay
from open_spiel_vec.cli._flags import define
from open_spiel_vec.selfplay._settings import SETTINGS_OF

ARGUMENT_COUNTS = range(1, 2)


def define_flags(values: flags.FlagValues) -> None:
    define(values, "out", str, None, "The folder for the checkpoint and metrics.", required=True)
    define(values, "algorithm", str, None, "ppo, the default, or alphazero.")
    define(values, "steps", int, None, "Stop at this many env steps; 1000000 if no limit is given.")
    define(values, "minutes", float, None, "Stop after this much training time.")
    define(values, "seed", int, None, "0 by default.")
    define(values, "resume", bool, False, "Carry on the run in --out.")
    define(values, "opponent", str, None, "self by default; past, random, mcts or a run's folder.")
    define(values, "keep_every", int, None, "The steps between the earlier selves that are saved.")
    define(values, "device", str, "cpu", "The torch device of the network.")
    defaults = {name: dataclasses.asdict(kind()) for name, kind in SETTINGS_OF.items()}
    for setting, default in {**defaults["ppo"], **defaults["alphazero"]}.items():
        users = " and ".join(name for name in defaults if setting in defaults[name])
        text = f"For {users}. Its default depends on the game."
        define(values, setting, type(default), None, text)


def run(games: list[str], options: flags.FlagValues) -> None:
    given = {name: value for name, value in options.flag_values_dict().items() if value is not None}
    game, out = shlex.quote(games[0]), shlex.quote(options.out)
    try:
        trained = selfplay.train(games[0], **given)
    except KeyboardInterrupt:
        print(f"Stopped. To carry on: open-spiel-vec train {game} --out={out} --resume")
        sys.exit(130)
    if trained:
        print(f"Done. To judge it: open-spiel-vec eval {out}")
