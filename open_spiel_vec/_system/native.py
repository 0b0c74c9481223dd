"""Loads the compiled modules: `_compiled` stands alone, and `_bridge` needs matching headers."""

import functools
import importlib
import json
import shlex
import subprocess
import sys
from importlib import metadata
from types import ModuleType

import pyspiel

from open_spiel_vec._system import headers


def _source() -> list[str]:
    """What pip needs to install the same source again."""
    try:
        recorded = metadata.distribution("open_spiel_vec").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        recorded = None
    origin = json.loads(recorded or "{}")
    url = origin.get("url", ".whl")
    if url.endswith(".whl"):
        return ["PATH_TO_CLONE"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return ["-e", url] if origin.get("dir_info", {}).get("editable") else [url]


def _remedy() -> str:
    pip = [sys.executable, "-m", "pip", "install"]
    tools = [*pip, "-U", "setuptools", "cmake", "pybind11"]
    # An isolated build would compile against the newest OpenSpiel instead of the installed one.
    flags = ["--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation"]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    command = f"{join(tools)} && {join([*pip, *flags, *_source()])}"
    return f"With a C++20 compiler, rebuild them by running: {command}"


@functools.cache
def _load_compiled() -> tuple[ModuleType | None, str]:
    try:
        return importlib.import_module("open_spiel_vec._compiled"), ""
    except ImportError as error:
        return None, f"the compiled engines are not built ({error})"


@functools.cache
def _load_bridge() -> tuple[ModuleType | None, str]:
    compiled, reason = _load_compiled()
    if compiled is None:
        return None, reason
    try:
        loaded = importlib.import_module("open_spiel_vec._bridge")
    except ImportError as error:
        return None, f"of the compiled engines, the bridge is not built ({error})"
    if loaded.BUILD != compiled.BUILD:
        return None, "the compiled engines come from two different builds"
    if (installed := headers.fingerprint()) != loaded.FINGERPRINT:
        return None, (
            f"the compiled engines' bridge was built for the headers of open_spiel "
            f"{loaded.FINGERPRINT}, but {installed} is installed"
        )
    try:
        loaded.check_abi(pyspiel.load_game("tic_tac_toe"))
    except (AttributeError, RuntimeError) as error:
        return None, f"the compiled engines cannot call this pyspiel ({error})"
    return loaded, ""


def module() -> ModuleType | None:
    """The kernels, the threads and the fast paths, if they are built."""
    return _load_compiled()[0]


def bridge() -> ModuleType | None:
    return _load_bridge()[0]


def why_no_bridge() -> str:
    """Also says why there is no `module`, since the bridge needs it."""
    if sys.platform == "win32" and module():
        return "Windows has the kernels but no bridge. WSL has both"
    return f"{_load_bridge()[1]}. {_remedy()}"
