"""A statement gives the right values in both forms, or fails in both, or is refused by its line."""

import pytest
from helpers import needs_build
from own_games import line_of, needs_numba, run_file

import open_spiel_vec as osv

pytestmark = [needs_numba, needs_build]
GAME = """
import math
import numpy as np
from open_spiel_vec import rules

SMALL, BYTES = np.array([100, 90, 3], "i1"), np.array([3, 200], "u1")

@rules.game("sums", players=1, actions={count}, tensor_shape=(4,), max_moves=2, utility=(0, 0))
class Sums:
    position = np.dtype(
        [("a", "i1", 4), ("b", "i1", 4), ("grid", "i1", (2, 2)), ("flags", "?", 4)]
        + [("zero", "i1"), ("over", "?")]
    )

    def reset(self):
        for i in range(4):
            self.a[i], self.b[i], self.grid[i // 2, i % 2] = i + 1, 100, i + 1

    def turn(self, legal):
        legal[:] = True
        return 0

    def apply(self, action):
        self.over = True
{cases}

    def returns(self, out):
        pass

    def observe(self, player, out):
        for i in range(4):
            out[i] = self.a[i]
"""
COMMON = {
    "self.a[:2] = (200, action)": "self.a cannot hold 200",
    "self.a.fill(200)": "self.a cannot hold 200",
    "self.a //= self.zero": "divide by zero",
    "self.a = self.b[:2]": "could not broadcast",
    "self.a[0] = (self.a[0] > 0) + (self.a[1] > 0)": [2, 2, 3, 4],
    "self.a[1:] += self.a[:-1]": [1, 3, 5, 7],
    "self.flags[1] = True; self.a[0] = self.flags[1] + self.flags[1]": [2, 2, 3, 4],
    "self.a = -self.a": [-1, -2, -3, -4],
    "self.a[self.flags[:3]] = 0": "boolean index did not match",
}
RARE = {
    "self.a += self.b + self.b": "self.a cannot hold 201",
    "self.a[self.a > 3] = 128": "self.a cannot hold 128",
    "self.a[0] = -129": "self.a cannot hold -129",
    "self.a[:] = (self.b + self.b) // 4": [50] * 4,
    "self.a[:] = np.cumsum(self.b * self.b) // 1000": [10, 20, 30, 40],
    "self.a[0] = (self.b * self.b).sum() // 1000": [40, 2, 3, 4],
    "self.a[0] = np.dot(self.b * 1.0, self.b * 1.0) // 1000": [40, 2, 3, 4],
    "self.a[:] = self.a % (self.a - 1)": "divide by zero",
    "self.a[:] = (self.a * 0.0) / self.zero > 0": "invalid value",
    "self.a[:] = np.floor_divide(self.a, self.zero)": "divide by zero",
    "self.a[0] = np.log(self.zero) > 0": "divide by zero",
    "self.a[0] = math.sqrt(self.zero - 1) > 0": "ValueError",
    "self.a[0] = np.nan * self.a[0]": "NaN",
    "self.a[0] = 2 ** (self.zero - 1)": "negative",
    "self.a[0] = 1 << self.b[0]": "0 to 63 bits",
    "self.a = self.a[::-1]": [4, 3, 2, 1],
    "self.a = 7": [7] * 4,
    "self['a'] = self.b[:3]": "could not broadcast",
    "self.a = (4, 3, 2, action * 0)": [4, 3, 2, 0],
    "self.a = self.a > 2": [0, 0, 1, 1],
    "self.grid = self.grid.T; self.a = self.grid.ravel()": [1, 3, 2, 4],
    "self.grid += self.grid.T; self.a = self.grid.ravel()": [2, 5, 5, 8],
    "self.grid = self.a[2:]; self.a = self.grid.ravel()": [3, 4, 3, 4],
    "np.add(self.a[1:], self.a[:-1], self.a[1:])": [1, 3, 5, 7],
    "self.a += self.a[:3]": "could not be broadcast",
    "self.a[:3] -= self.a": "could not be broadcast",
    "self.a[:] = self.a + self.a[:3]": "could not be broadcast",
    "np.add(self.a, self.a, self.a[:3])": "could not be broadcast",
    "self.grid += self.a[:2]; self.a = self.grid.ravel()": [2, 4, 4, 6],
    "self.flags = self.a > 1; self.flags[3] = False; self.a = ~self.flags": [1, 0, 0, 1],
    "self.flags |= self.a > 1; self.a[self.flags] = self.flags.sum()": [1, 3, 3, 3],
    "self.a[:] = (self.a > 1) + (self.a > 2)": [0, 1, 1, 1],
    "self.a[:] = 2 * (self.a > 1) + (self.a > 2)": [0, 2, 3, 3],
    "n = self.a[0] > 0; n += self.a[1] > 0; self.a[0] = n": [2, 2, 3, 4],
    "self.a[0] = (self.a[0] > 5) - self.over; self.a[1] = -self.over": [-1, -1, 3, 4],
    "self.a[0] = ~(action >= 0)": [0, 2, 3, 4],
    "self.a[0] = (SMALL[0] + SMALL[1]) // 2; self.a[1] = SMALL[0] * 3 // 4": [95, 75, 3, 4],
    "self.a[:3] = SMALL * 3 // 4": [75, 67, 2, 4],
    "self.a[0] = BYTES[0] - BYTES[1] < 0": [1, 2, 3, 4],
}


def define(folder, statements):
    cases = (f"        if action == {i}:\n            {s}" for i, s in enumerate(statements))
    (path := folder / "sums.py").write_text(
        GAME.format(count=len(statements), cases="\n".join(cases))
    )
    return run_file(path)


def outcome(action, engine):
    with osv.make("sums", 1, engine=engine, backend="inline", autoreset="disabled") as env:
        env.reset()
        try:
            return env.step([action]).info_state[0].tolist()
        except osv.WorkerError as error:
            return str(error)


@pytest.mark.parametrize(
    "cases", [COMMON, pytest.param(RARE, marks=[pytest.mark.long, pytest.mark.timeout(600)])]
)
def test_both_forms_give_the_right_value_or_the_same_error(cases, tmp_path):
    path, wrong = define(tmp_path, cases), {}
    for action, (statement, right) in enumerate(cases.items()):
        for engine in ("python", "kernel"):
            found = outcome(action, engine)
            is_error = isinstance(right, str) and right in found and str(path) in found
            if found != right and not is_error:
                wrong[statement, engine] = found
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("statement", ["self.a /= 2", "self.a += 0.5", "self.flags += 1"])
def test_what_numpy_refuses_is_not_compiled(statement, tmp_path):
    path = define(tmp_path, [statement])
    assert line_of(path, statement) in outcome(0, "python")
    with pytest.raises(
        osv.UnsupportedGameError, match=r"cannot take this|no way to do this"
    ) as caught:
        osv.make("sums")
    assert line_of(path, statement) in str(caught.value)


def test_a_sum_of_booleans_is_refused_where_there_is_no_source_for_the_plain_form():
    statement = "        self.a[0] = (self.a[0] > 0) + (self.a[1] > 0)"
    exec(GAME.format(count=1, cases=statement), {"__name__": "__main__"})
    with pytest.raises(osv.UnsupportedGameError, match=r"line 25, in apply\n.*put int\(\)"):
        osv.make("sums")
