"""Which edits renew the compiled code, and which make other rules."""

import pickle
import sys

import pyspiel
import pytest
from helpers import needs_build, run
from own_games import define_counting, needs_numba, write_counting

import open_spiel_vec as osv
from open_spiel_vec._spiel import games, traits


def digest_after(folder, *edits):
    define_counting(folder, *edits)
    return traits.rules_digest(pyspiel.load_game("counting"))


@pytest.mark.parametrize(
    "edit",
    [
        ("GOAL = 6", "\n\n# The goal.\nGOAL = 2 * 3\nUNUSED = 1"),
        ("def stride(action):", 'def stride(action: int) -> int:\n    """How far."""\n# Why.'),
        ("step", "length"),
        ("action + 1", "(\n        action\n        + 1\n    )"),
        ("    def reset", "    def __str__(self):\n        return 'mine'\n\n    def reset"),
        ('"count", "i1"', '"count", "i4"'),
        ("max_moves=9", "max_moves=99, binary=True"),
        ("class Counting", "class Renamed"),
    ],
    ids=lambda edit: edit[0],
)
def test_these_edits_keep_the_rules(tmp_path, edit):
    assert digest_after(tmp_path, edit) == digest_after(tmp_path) != ""


@pytest.mark.parametrize(
    "edit",
    [
        ("GOAL = 6", "GOAL = 5"),
        ("action + 1", "action + 2"),
        ("= -1, 1", "= 1, -1"),
        ("out[self.count] = 1", "out[self.count] = player"),
        ("stride(action)\n", "stride(action) + 9 * (self.count > 100)\n"),
        ("tensor_shape=(8,)", "tensor_shape=(9,)"),
    ],
    ids=lambda edit: edit[0],
)
def test_these_edits_make_other_rules(tmp_path, edit):
    assert digest_after(tmp_path, edit) != digest_after(tmp_path)


def test_the_digest_is_the_one_that_runs_have_stored(tmp_path):
    assert digest_after(tmp_path) == "56d1d567b054435e"
    assert traits.rules_digest(pyspiel.load_game("misere(game=counting())")) == "56d1d567b054435e"
    assert traits.rules_digest(pyspiel.load_game("misere(game=tic_tac_toe())")) == ""


def test_a_snapshot_of_other_rules_is_refused(tmp_path):
    define_counting(tmp_path)
    with osv.make("counting", 2, engine="python", backend="inline") as env:
        env.reset()
        stored = pickle.dumps(env.snapshot())
    define_counting(tmp_path, ("GOAL = 6", "GOAL = 5"))
    with osv.make("counting", 2, engine="python", backend="inline") as env:
        env.reset()
        with pytest.raises(osv.UsageError, match="other rules"):
            env.restore(pickle.loads(stored))


def test_a_loaded_game_keeps_its_rules_and_the_next_follows_a_helper_in_another_file(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "strides.py").write_text(
        "from open_spiel_vec import rules\nEXTRA = 1\n"
        "@rules.helper\ndef of(action):\n    return action + EXTRA\n"
    )
    edits = ("GOAL = 6", "GOAL = 6\nimport strides"), ("= stride(action)", "= strides.of(action)")
    define_counting(tmp_path, *edits)
    first = pyspiel.load_game("counting")
    sys.modules.pop("strides").EXTRA = 2
    second = pyspiel.load_game("counting")
    assert traits.rules_digest(first) != traits.rules_digest(second)
    for game, count in ((first, 1), (second, 2)):
        with osv.make(game, 1) as env:
            env.reset()
            assert env.step([0]).info_state.argmax() == count
            assert env.get_states()[0].observation_tensor(0)[count] == 1


@needs_numba
@needs_build
def test_an_edit_to_a_keyword_alone_renews_the_compiled_code(tmp_path):
    for keyword, count in (("extra", 3), ("other", 1)):
        define_counting(
            tmp_path,
            ("def stride(action)", "def stride(action, extra=1, other=0)"),
            ("action + 1", "action + extra"),
            ("= stride(action)", f"= stride(action, {keyword}=3)"),
        )
        with osv.make("counting", engine="kernel") as env:
            env.reset()
            assert env.step([0]).info_state.argmax() == count


@needs_numba
@needs_build
def test_a_second_start_and_its_workers_compile_nothing(tmp_path):
    script = """
if __name__ == "__main__":
    import open_spiel_vec as osv
    with osv.make("counting", 1, backend="process", start_method="spawn") as env:
        env.reset()
        print(env.engine, env.step([1]).info_state.argmax())
"""
    path = write_counting(tmp_path, ("out[self.count] = 1\n", f"out[self.count] = 2\n{script}"))
    exec(compile(path.read_text(), path, "exec"), {"__name__": "a_name_that_is_gone"})
    osv.make("counting").close()
    said = run([sys.executable, path], env={"NUMBA_DEBUG_CACHE": "1"}).stdout
    assert "kernel 2" in said and said.count("data loaded") == 4 and "saved" not in said


@needs_numba
@needs_build
def test_a_damaged_cache_does_no_harm(tmp_path, monkeypatch):
    from open_spiel_vec.rules import _compiling

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    define_counting(tmp_path, ("GOAL = 6", "GOAL = 4"))
    osv.make("counting").close()
    assert [file.write_bytes(b"damaged") for file in tmp_path.rglob("*.nbc")]
    monkeypatch.setattr(_compiling, "_entries", {})
    with osv.make("counting", engine="kernel") as env:
        env.reset()
        assert env.step([1]).info_state.argmax() == 2


def test_declared_symmetries():
    assert games.declared_symmetries(pyspiel.load_game("hex")) == []
    (cells, actions), _ = games.declared_symmetries(pyspiel.load_game("domineering"))
    assert (cells[0], actions[0], cells.shape, actions.shape) == (30, 4, (108,), (60,))


@needs_numba
@needs_build
@pytest.mark.parametrize(
    "decorator",
    [
        "@numba.extending.register_jitable",
        *(
            pytest.param(each, marks=pytest.mark.long)
            for each in ("@numba.vectorize", "@numba.vectorize(['i8(i8)'])", "@numba.njit", "")
        ),
    ],
)
def test_an_edit_to_any_function_that_the_rules_call_counts(tmp_path, decorator):
    digests, marked = [], ("@rules.helper", f"import numba.extending\n{decorator}")
    for count in (1, 2):
        digests.append(digest_after(tmp_path, marked, ("n + 1", f"n + {count}")))
        with osv.make("counting", engine="kernel") as env:
            env.reset()
            assert env.step([0]).info_state.argmax() == count
    game = pyspiel.load_game("counting")
    assert traits.has_rules(game, digests[1]) and not traits.has_rules(game, digests[0])
    # Earlier versions stored a digest that saw only the function's name.
    assert traits.has_rules(game, "ccf7be14cb206f78") == ("njit" not in decorator)
