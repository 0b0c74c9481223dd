"""The process backend without what only POSIX has."""

import os
import sys

import numpy as np
import pytest
from helpers import ROOT, needs_linux, run

import open_spiel_vec as osv


@pytest.mark.long
@needs_linux
@pytest.mark.timeout(400)
def test_the_portable_tests_pass_without_posix_features():
    path = {"PYTHONPATH": os.pathsep.join(map(str, [ROOT / "tests/backends/without_posix", ROOT]))}
    has_fork = run([sys.executable, "-c", "import os; print(hasattr(os, 'fork'))"], env=path)
    assert has_fork.stdout == "False\n"
    folders = [ROOT / "tests/backends", ROOT / "tests/test_conformance.py"]
    command = [sys.executable, "-m", "pytest", "-qx", "-m", "portable and not drop_in", *folders]
    summary = run(command, timeout=380, env=path).stdout.splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


@pytest.mark.portable
@pytest.mark.skipif(hasattr(os, "fork"), reason="runs where waiting uses threads, as on Windows")
def test_many_workers_pass_the_limit_of_63_handles():
    with osv.make("tic_tac_toe", 66, engine="python", backend="process", num_workers=66) as env:
        env.reset()
        actions = np.arange(66) % 9
        assert np.array_equal(env.step(actions).legal_mask.argmin(axis=1), actions)
