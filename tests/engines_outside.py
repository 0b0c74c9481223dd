"""Real engines for the tests of GTP and UCI, and one that misbehaves to order.

As a script: engines_outside.py LOG ANSWER. It notes each command in LOG, and when it is asked for a
move it gives ANSWER, or else dies or hangs.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path


def real(name):
    import pytest

    return shutil.which(name) or shutil.which(name, path="/usr/games") or pytest.skip(f"no {name}")


def gnugo():
    return [real("gnugo"), "--mode", "gtp", "--level", "0"]


def scripted(log, answer):
    return [sys.executable, "-IS", __file__, str(log), answer]


def before_a_repetition(game, count):
    """Games of go in which Black is to move, and the move that OpenSpiel would call a draw."""
    rng = random.Random(0)
    while count:
        state = game.new_initial_state()
        while not state.is_terminal():
            before, action = state, rng.choice(state.legal_actions())
            state = state.child(action)
        if before.current_player() == 0 and state.returns() == [0, 0]:
            count -= 1
            yield before, action


def pids_in(log):
    return [int(x[4:]) for x in Path(log).read_text().splitlines() if x.startswith("pid ")]


def _main(log, answer):
    print(f"pid {os.getpid()}", file=log)
    for line in sys.stdin:
        print(line, end="", file=log)
        word = line.split()[0]
        if word == "quit":
            return
        if word in ("genmove", "go") and answer in ("die", "hang"):
            print("my last words", file=sys.stderr, flush=True)
            if answer == "die":
                sys.exit(3)
            helper = subprocess.Popen([sys.executable, "-ISc", "import time; time.sleep(60)"])
            print(f"pid {helper.pid}", file=log)
            time.sleep(60)
        replies = {
            "uci": "uciok",
            "isready": "readyok",
            "ucinewgame": "",
            "position": "",
            "go": f"bestmove {answer}",
            "list_commands": "= kgs-rules\n",
            "genmove": "? no\n" if answer == "refuse" else f"= {answer}\n",
        }
        print(replies.get(word, "=\n"), flush=True)


if __name__ == "__main__":
    with open(sys.argv[1], "a", buffering=1) as file:
        _main(file, sys.argv[2])
