"""Each mistake names the env, the moves and the author's line, on either form."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from own_games import OWN_PAIRINGS, define_counting, line_of, needs_numba

import open_spiel_vec as osv
from open_spiel_vec import adapters, errors, rules, search

HERE = Path(__file__)
(
    NONE, WRITE, READ, RAISE, DIVIDE, OVERFLOW, NO_ACTION, NO_PLAYER, HALF_CHANCE, NEGATIVE_CHANCE,
    ENDLESS_CHANCE, TOO_HIGH, UNEVEN, NAN, NOT_BINARY, ENDLESS,
) = range(16)  # fmt: skip


@rules.helper
def cell(cells, index):
    return cells[index]  # Reads too far.


class Faulty:
    """Its second move chooses the mistake, so that one compilation serves for all."""

    position = np.dtype([("cells", "i1", 4), ("moves", "i4"), ("fault", "i1")])

    def reset(self):
        pass

    def turn(self, legal):  # Of Faulty.
        if self.fault in (HALF_CHANCE, NEGATIVE_CHANCE, ENDLESS_CHANCE):
            return rules.CHANCE
        legal[:] = self.fault != NO_ACTION
        if self.moves >= 2 and self.fault in (NONE, TOO_HIGH, UNEVEN):
            return rules.TERMINAL
        return 2 if self.fault == NO_PLAYER else self.moves % 2

    def chance(self, out):  # Of Faulty.
        out[0] = 0.5 if self.fault == HALF_CHANCE else 1
        if self.fault == NEGATIVE_CHANCE:
            out[0], out[1] = 1.5, -0.5

    def apply(self, action):  # Of Faulty.
        self.moves += 1
        if self.moves == 2:
            self.fault = action
        if self.fault == WRITE:
            self.cells[-2 - self.moves * 2] = 1  # Writes too far.
        if self.fault == RAISE:
            raise ValueError("my own words")  # Raises.
        if self.fault == DIVIDE:
            self.cells[0] = self.moves // self.cells[1]  # Divides.
        if self.fault == OVERFLOW:
            self.cells[2] = 100 * self.moves

    def returns(self, out):  # Of Faulty.
        if self.fault == TOO_HIGH:
            out[0], out[1] = 2, -2
        out[1] += (self.fault == UNEVEN) + (np.nan if self.fault == NAN else 0)

    def observe(self, player, out):  # Of Faulty.
        out[0] = cell(self.cells, 4 * (self.fault == READ))
        out[8] = 0.5 if self.fault == NOT_BINARY else -0.0


@pytest.fixture(autouse=True, scope="module")
def faulty():
    declare = rules.game(
        "faulty",
        players=2,
        actions=16,
        tensor_shape=(9,),
        max_moves=3,
        utility=(-1, 1),
        zero_sum=True,
        chance_outcomes=2,
        binary=True,
    )
    declare(Faulty)


def own_line(comment, method=None):
    text = f"{method}):  # Of Faulty." if method else f"  # {comment}."
    lines = enumerate(HERE.read_text().splitlines(), 1)
    return next(n for n, line in lines if line.endswith(text) and f"{comment}" in line)


TURN, CHANCE = own_line("def turn", "legal"), own_line("def chance", "out")
RETURNS = own_line("def returns", "out")
MISTAKES = {
    "write": (WRITE, "IndexError: index -6 is out of bounds", own_line("Writes too far")),
    "read": (READ, "IndexError: index 4 is out of bounds", own_line("Reads too far")),
    "raise": (RAISE, "ValueError: my own words", own_line("Raises")),
    "divide": (DIVIDE, "divide by zero", own_line("Divides")),
    "overflow": (OVERFLOW, "self.cells cannot hold 200", own_line("def apply", "action")),
    "no action": (NO_ACTION, "not over, but there is no legal action", TURN),
    "no player": (NO_PLAYER, "returned 2, but the players are 0 to 1", TURN),
    "half chance": (HALF_CHANCE, "the chances sum to 0.5", CHANCE),
    "negative chance": (NEGATIVE_CHANCE, "outcome 1 has the probability -0.5", CHANCE),
    "too high": (TOO_HIGH, "[2.0, -2.0] are outside utility=(-1, 1)", RETURNS),
    "uneven": (UNEVEN, "do not sum to 0", RETURNS),
    "nan": (NAN, "not all finite", RETURNS),
    "not binary": (NOT_BINARY, "out[8] is 0.5", own_line("def observe", "out")),
}
COMPILED = pytest.param("kernel", marks=[needs_numba, needs_build, pytest.mark.sanitized])


def failure_of(moves, **options):
    with osv.make("faulty", 3, autoreset="disabled", **options) as env:
        env.reset()
        with pytest.raises(osv.WorkerError) as caught:
            for move in moves:
                env.step([NONE, NONE, move])
    assert caught.value.env_ids == [2]
    return str(caught.value)


@pytest.mark.parametrize("engine", ["python", COMPILED])
@pytest.mark.parametrize(("fault", "words", "line"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_names_the_env_the_moves_and_the_line(engine, fault, words, line, capfd):
    text = failure_of([7, fault], engine=engine, backend="inline")
    assert text.startswith("env 2 ") and f"after the moves [7, {fault}]: " in text
    assert words in text and f'File "{HERE}", line {line},' in text
    assert "Traceback" not in text and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("pairing", OWN_PAIRINGS)
def test_a_game_that_passes_max_moves_is_stopped_on_every_backend(pairing):
    text = failure_of([7, ENDLESS, 1], **pairing)
    assert f"[7, {ENDLESS}, 1]: the game is not over after max_moves=3" in text


@needs_numba
@needs_build
def test_a_mistake_inside_a_jax_program_has_the_same_words():
    jax = pytest.importorskip("jax")
    with adapters.jax.JaxEnv("faulty", 3) as env:
        env.reset(), env.step([NONE, NONE, 7])
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)env 2 .*my own words"):
            env.step([NONE, NONE, RAISE])
        with pytest.raises(jax.errors.JaxRuntimeError, match="closed after WorkerError"):
            env.step([NONE] * 3)


@needs_numba
@needs_build
def test_endless_chance_is_stopped():
    text = failure_of([7, ENDLESS_CHANCE], backend="inline")
    assert "not over after 10,300 chance events" in text and len(text) < 10_000


@needs_numba
@needs_build
@pytest.mark.threaded
def test_a_mistake_in_a_sent_step_is_reported():
    with osv.make("faulty", 4096, backend="thread", num_workers=2) as env:
        env.reset()
        env.step([7] * 4096)
        with pytest.raises(osv.WorkerError, match=rf"\[7, {RAISE}\]: ValueError: my own words"):
            env.send([RAISE] * 4096, range(4096))
            env.recv(4096)


@needs_numba
@needs_build
def test_a_mistake_deep_in_a_search_has_the_moves_that_the_search_made(tmp_path):
    rare = "self.count += step\n        assert self.count != 5 or self.mover == 0  # Rare."
    path = define_counting(tmp_path, ("self.count += step", rare))
    with osv.make("counting", 1, engine="kernel") as env:
        env.reset()
        env.step([1])
        searcher = search.Searcher(env, simulations=99, seed=0, solve=False)
        with pytest.raises(osv.WorkerError, match=r"env 0 .* moves \[1, 0, 0, 0\]") as caught:
            searcher.run()
    assert line_of(path, "Rare") in str(caught.value)


@pytest.mark.parametrize("engine", ["python", COMPILED])
def test_a_negative_zero_is_a_bit(engine):
    with osv.make("faulty", 1, engine=engine, packed=True) as env:
        assert env.reset().info_state.tolist() == [[0, 0]]


@needs_numba
@needs_build
@pytest.mark.sanitized
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("size", [64, 193])
def test_every_value_is_checked_once_the_same_rules_are_declared_binary(size, packed, tmp_path):
    wide = "tensor_shape=(8,)", f"tensor_shape=({size},)"
    marks = "out[self.count] = 1", "out[self.count :: 3] = 1\n        out[-2] = self.count"
    for declared in ("max_moves=9", "max_moves=9, binary=True"):
        define_counting(tmp_path, wide, marks, ("max_moves=9", declared))
        state = pyspiel.load_game("counting").new_initial_state().child(0)
        env = osv.make("counting", 1, engine="kernel", packed=packed)
        env.reset()
        seen = env.step([0]).info_state
        assert (env.spec.unpack(seen) if packed else seen).tolist() == [state.observation_tensor()]
    with pytest.raises(osv.WorkerError, match=rf"out\[{size - 2}\] is 2"):
        env.step([0])


@needs_numba
@needs_build
@pytest.mark.parametrize(
    ("edit", "line", "words"),
    [
        (("action + 1", "action.bit_length() + 1"), "bit_length", "Unknown attribute"),
        (("action + 1", "{0: 1, 1: 'two'}[action]"), "'two'", "setitem"),
        (("action + 1", "np.dot(np.arange(2), np.arange(2))"), "np.dot", "dot"),
        (("self.count += step", "self.cuont += step"), "cuont", "cuont"),
        (("self.count += step", "import math"), "import math", ""),
        (("out[self.count] = 1", "out.flat[self.count] = 1"), "out.flat", "would not be checked"),
        (("action + 1", "stride(0) + 1 if action else 1"), "@rules.helper", "recursive"),
        (("action + 1", "np.random.randint(2) + 1"), "@rules.helper", "rules.CHANCE"),
        (("self.count = 0", "self.count = self.GOAL"), "self.GOAL", "outside the class"),
        (("return self.mover if", "self.mover if"), "def turn", "turn returned None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_code_that_cannot_be_compiled_is_named_by_its_line(tmp_path, edit, line, words):
    path = define_counting(tmp_path, edit)
    with pytest.raises(osv.UnsupportedGameError) as caught:
        osv.make("counting", 2)
    assert line_of(path, line) in str(caught.value) and words in str(caught.value)
    assert len(str(caught.value)) < 1000


@needs_numba
@needs_build
def test_numbas_own_switch_does_not_turn_the_bounds_checks_off(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "0")
    path = define_counting(tmp_path, ("out[self.count] = 1", "out[np.array([self.count * 9])] = 1"))
    with osv.make("counting", 2, engine="kernel") as env, pytest.raises(osv.WorkerError) as caught:
        env.reset()
        env.step([0, 0])
    assert line_of(path, "* 9") in str(caught.value)


def test_without_numba_the_game_runs_and_says_so_once(tmp_path, monkeypatch):
    define_counting(tmp_path)
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(errors, "_warned", set())
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for _ in range(2):
            with osv.make("counting", 2, backend="inline") as env:
                assert env.engine == "python"
                assert env.step(env.reset().sample_actions()).info_state.any()
    assert len(said) == 1 and "Python engine" in str(said[0].message)
    with pytest.raises(osv.UnsupportedGameError, match="engine='kernel' cannot serve"):
        osv.make("counting", engine="kernel")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (('"counting"', '"chess"'), "OpenSpiel has a game named"),
        (('"counting"', '"a(b)"'), "letters, digits"),
        (("players=2", "players=0"), "players must be"),
        (("(8,)", "(8, 0)"), "tensor_shape"),
        (("utility=(-1, 1)", "utility=(1, -1)"), "highest utility"),
        (("players=2", "players=2, chance_outcomes=2"), r"needs a method chance\(self, out\)"),
        (("players=2", "players=2, simultaneous=True"), "apply_joint"),
        (("players=2", "players=2, symmetries=[(range(8), [0, 0])]"), "actions of symmetry 0"),
        (("def returns(self, out)", "def returns(self)"), r"returns\(self, out\)"),
        (("position =", "positions ="), "needs a `position`"),
        (('"count", "i1"', '"count", "O"'), "but not object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_declaration_is_refused_where_it_is_made(tmp_path, edit, words):
    with pytest.raises(osv.UsageError, match=words):
        define_counting(tmp_path, edit)


def test_the_pyspiel_game_refuses_illegal_moves_and_names_mistakes():
    state = pyspiel.load_game("faulty").new_initial_state()
    with pytest.raises(ValueError, match="illegal"):
        state.apply_action(16)
    with pytest.raises(rules.RulesError, match="my own words"):
        state.child(0).apply_action(RAISE)
    assert state.history() == []
