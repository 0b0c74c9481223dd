"""setup.py and CMakeLists.txt, on a copy whose C++ is a stub, since the real build is slow."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, needs_build, needs_linux

pybind11 = pytest.importorskip("pybind11")
pytest.importorskip("setuptools")
pytestmark = [needs_build, needs_linux]


def build(folder, kernel="", **variables):
    clone, tools = folder / "s[1] é", folder / "my tools é"
    shutil.copytree(Path(pybind11.__file__).parent, tools / "pybind11")
    stubs = dict.fromkeys(["base/a.h", "base/a.cc", "python/module.cc", "bridge/bridge.cc"], "")
    stubs.update(
        {"nets/a.cc": "", "python/bridge_module.cc": "#error no bridge", "kernels/a.cc": kernel}
    )
    files = {f"games/{name}": text for name, text in stubs.items()}
    for name in ("setup.py", "CMakeLists.txt", "open_spiel_vec/_system/headers.py"):
        files[name] = (ROOT / name).read_text()
    for name, text in {**files, "setup.cfg": "[options]\npackages = open_spiel_vec"}.items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text)
    own = {"PYTHONPATH": str(tools), "CMAKE_ARGS": "", "OPEN_SPIEL_VEC_REQUIRE_COMPILED": ""}
    done = subprocess.run(
        [sys.executable, "setup.py", "build_ext", "--build-lib", "out"],
        cwd=clone,
        env={**os.environ, **own, **variables},
        capture_output=True,
        text=True,
    )
    built = [path.name.partition(".")[0] for path in (clone / "out").rglob("*.so")]
    return done.returncode, built, done.stdout + done.stderr


def test_folders_may_have_any_name_and_the_kernels_outlive_a_failed_bridge(tmp_path):
    status, built, output = build(tmp_path)
    assert (status, built) == (0, ["_compiled"]), output


def test_kernels_that_do_not_compile_fail_the_install(tmp_path):
    status, built, output = build(tmp_path, "#error this is why")
    assert status and not built and "this is why" in output and "compiler works" in output


def test_missing_python_headers_fail_the_install(tmp_path):
    status, _, output = build(tmp_path, CMAKE_ARGS=f"-DPython_INCLUDE_DIR={tmp_path}")
    assert status and "python3-dev" in output


def test_without_a_compiler_the_install_goes_on(tmp_path):
    assert build(tmp_path, CXX="/nonexistent")[:2] == (0, [])
