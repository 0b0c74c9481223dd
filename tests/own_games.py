"""Registers the example games, and games that the tests write."""

import importlib.util

import pytest
from helpers import PAIRINGS, ROOT

needs_numba = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="Numba is absent")
EXAMPLES = sorted(path.stem for path in (ROOT / "examples/games").glob("*.py"))
OWN_PAIRINGS = [
    pytest.param(
        *each.values, id=each.id, marks=[*each.marks, *[needs_numba] * ("kernel" in each.id)]
    )
    for each in PAIRINGS
    if "bridge" not in each.id
]
COUNTING = """
import numpy as np
from open_spiel_vec import rules

GOAL = 6

@rules.helper
def stride(action):
    return action + 1

@rules.game("counting", players=2, actions=2, tensor_shape=(8,), max_moves=9, utility=(-1, 1))
class Counting:
    position = np.dtype([("count", "i1"), ("mover", "i1")])

    def reset(self):
        self.count = 0

    def turn(self, legal):
        legal[:] = True
        return self.mover if self.count < GOAL else rules.TERMINAL

    def apply(self, action):
        step = stride(action)
        self.count += step
        self.mover = 1 - self.mover

    def returns(self, out):
        if self.count >= GOAL:
            out[self.mover], out[1 - self.mover] = -1, 1

    def observe(self, player, out):
        out[self.count] = 1
"""


def run_file(path):
    """No worker could import it by name, so its game must travel by value."""
    exec(compile(path.read_text(), path, "exec"), {"__name__": "__main__"})
    return path


def register_examples():
    for name in EXAMPLES:
        run_file(ROOT / f"examples/games/{name}.py")


def write_counting(folder, *edits):
    """The game above in a new file, with each pair (old, new) of `edits` replaced."""
    source = COUNTING
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    path = folder / f"counting_{len(list(folder.glob('counting_*')))}.py"
    path.write_text(source)
    return path


def define_counting(folder, *edits):
    return run_file(write_counting(folder, *edits))


def line_of(path, text):
    (line,) = (n for n, each in enumerate(path.read_text().splitlines(), 1) if text in each)
    return f'File "{path}", line {line},'
