"""The Python path without the compiled module, and without what only POSIX has."""

import os
import sys

import numpy as np
import pytest
from helpers import ROOT, followed, needs_build, needs_linux, run, run_of
from open_spiel_vec.engines import recipes

import open_spiel_vec as osv
from open_spiel_vec import _headers, _native


@pytest.fixture
def other_headers(monkeypatch):
    monkeypatch.setattr(_headers, "fingerprint", lambda: "another")
    monkeypatch.setattr(recipes, "_warned_of_no_build", False)
    _native._load.cache_clear()
    yield
    _native._load.cache_clear()


def test_a_mismatched_build_falls_back_with_one_warning(other_headers):
    with pytest.warns(RuntimeWarning, match="pip install .*--no-build-isolation") as warned:
        osv.make("chess")
        env, oracle = followed("chess", 3, backend="inline", autoreset="next_step")
    assert len(warned) == 1 and warned[0].filename == __file__ and env.engine == "python"
    legal = oracle.play(20).sample_actions(0)
    for bad in (0, -1, 4674, 2**62):
        with pytest.raises(osv.IllegalActionError):
            env.step([*legal[:2], bad])
    with pytest.raises(osv.UnsupportedGameError, match="rebuild"):
        osv.make("chess", engine="bridge")


@needs_build
@pytest.mark.parametrize("game", ["go(board_size=9)", "goofspiel"])
def test_numpy_samples_and_lists_as_the_compiled_module_does(game, request):
    options = {"seed": 0, "backend": "inline", "autoreset": "next_step", "max_episode_steps": 9}
    expected = run_of(osv.make(game, 9, **options))
    request.getfixturevalue("other_headers")
    assert run_of(osv.make(game, 9, engine="python", **options)) == expected


@needs_linux
@pytest.mark.timeout(300)
def test_the_process_backend_passes_without_posix_features():
    chosen = (
        "python-process or many_workers or late_result or larger_than or is_named "
        "or another_thread or factory_captured or exits_cleanly or survived"
    )
    files = "conformance first_ready faults lifecycle sending portability".split()  # noqa: SIM905
    command = [sys.executable, "-m", "pytest", "-qx", "-k", f"({chosen}) and not AsyncVectorEnv"]
    command += [ROOT / f"tests/test_{name}.py" for name in files]
    path = {"PYTHONPATH": str(ROOT / "tests/without_posix")}
    assert (
        run([sys.executable, "-c", "import os; print(hasattr(os, 'fork'))"], env=path).stdout
        == "False\n"
    )
    assert " passed" in run(command, timeout=280, env=path).stdout


@pytest.mark.skipif(hasattr(os, "fork"), reason="runs where waiting uses threads, as on Windows")
def test_many_workers_pass_the_limit_of_63_handles():
    with osv.make("tic_tac_toe", 66, engine="python", backend="process", num_workers=66) as env:
        env.reset()
        actions = np.arange(66) % 9
        assert np.array_equal(env.step(actions).legal_mask.argmin(axis=1), actions)
