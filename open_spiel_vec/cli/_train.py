"""`train`: self-play into a folder."""

import argparse
import contextlib
import inspect
import json
import os
import shlex
import signal
import sys
import threading
import typing
from collections.abc import Callable, Iterator
from pathlib import Path

from open_spiel_vec import _outside, selfplay
from open_spiel_vec._runs import folder
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.cli._flags import add_switch, whole

with needs_extra("train"):
    from open_spiel_vec.selfplay import _seam

_READERS: dict[object, Callable[[str], object]] = {int: whole, float: float, str: str}
_PER_CALL = ("device", "ranks", "rank_timeout")


class _Stopped(BaseException):
    pass


def define(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [GAME] --out=DIR [--minutes=M] [FLAG...]"
    add = parser.add_argument
    add("game", nargs="?", help="A game string. --resume, --init or --records can supply it.")
    add("--out", required=True, help="The folder for the checkpoint and the metrics.")
    add("--algorithm", help="auto by default; lookahead, ppo, alphazero, or an imported subclass.")
    add("--steps", type=whole, help="Stop at this many env steps: 1e6 if no limit is given.")
    add("--minutes", type=float, help="Stop after this much training time.")
    add("--seed", type=whole, help="Seeds the weights, the deals and all choices: 0 by default.")
    add_switch(parser, "resume", "Carry on the run in --out.", False)
    add("--init", metavar="RUN", help="Start from the network and weights of that run.")
    add(
        "--records",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="Learn to predict the games in these .jsonl, .pgn or .sgf files, or folders of them.",
    )
    add("--opponent", help="self by default; or past, or any player that `eval` takes.")
    add("--network", help="A built-in network's name, or that of an imported class.")
    add("--device", help="The torch device of the network: cpu by default.")
    add("--ranks", type=whole, help="The processes that train together on this machine.")
    further = parser.add_argument_group("further options")
    add = further.add_argument
    add(
        "--preset", help=f"A named set of settings, chosen by default for the game. {_seam.PRESETS}"
    )
    add("--network_options", type=json.loads, help="Keywords for the network, as a JSON object.")
    add("--keep_every", type=whole, help="The steps between the earlier selves that are saved.")
    add_switch(further, "tensorboard", "Also write the metrics as event files.", None)
    add("--rank_timeout", type=float, help="A rank that is stuck for so long has frozen: 20 s.")
    _define_settings(parser)


def _define_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings", "Each replaces one of the preset's numbers.")
    add = group.add_argument
    arguments = inspect.signature(selfplay.train).parameters.keys()
    for name, (option, users) in _seam.settings(parser.get_default("algorithm")).items():
        text = f"{option.help} {users}".strip().replace("%", "%%")
        if name in arguments:  # `train` refuses any but `network`, and says why.
            continue
        if option.kind is bool:
            add_switch(group, name, text, None)
        elif typing.get_origin(option.kind) is typing.Literal:
            choices = typing.get_args(option.kind)
            add(f"--{name}", type=type(choices[0]), choices=choices, help=text)
        else:
            add(f"--{name}", type=_READERS.get(option.kind, json.loads), help=text)


@contextlib.contextmanager
def _signals_raised() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        raise _Stopped(number)

    with contextlib.ExitStack() as stack:
        for number in _seam.SIGNALS * (threading.current_thread() is threading.main_thread()):
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _say(text: str) -> None:
    """Only the first rank speaks, and whoever was reading may be gone."""
    try:
        if os.environ.get("RANK", "0") == "0":
            print(text, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def run(options: argparse.Namespace) -> None:
    given = {
        k: x for k, x in vars(options).items() if x is not None and k not in ("run", "imports")
    }
    imports = [f"--import={word}" for word in options.imports]
    try:
        with _signals_raised():
            trained = selfplay.train(**given)
    except (KeyboardInterrupt, BrokenPipeError, _Stopped) as cause:
        kept = [f"--{name}={given[name]}" for name in _PER_CALL if name in given]
        if _outside.is_engine(options.opponent):  # A checkpoint never stores a command.
            kept.append(f"--opponent={options.opponent}")
        words = ["open-spiel-vec", "train", f"--out={options.out}", "--resume", *imports, *kept]
        if folder.holds_run(Path(options.out)):
            _say(f"Stopped. To carry on: {shlex.join(words)}")
        numbers = {KeyboardInterrupt: signal.SIGINT, BrokenPipeError: _seam.BROKEN_PIPE}
        sys.exit(128 + (numbers.get(type(cause)) or cause.args[0]))
    if trained:
        _say(f"Done. To judge it: {shlex.join(['open-spiel-vec', 'eval', options.out, *imports])}")
