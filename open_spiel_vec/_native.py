"""Loads the compiled module, if it was built for the installed OpenSpiel."""

import functools
import importlib
import json
import sys
from importlib import metadata
from typing import Any

import pyspiel

from open_spiel_vec import _headers


def _rebuild_command() -> str:
    source = "<the open_spiel_vec source>"
    try:
        origin = json.loads(
            metadata.distribution("open_spiel_vec").read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        origin = {}
    if not origin.get("url", ".whl").endswith(".whl"):
        source = origin["url"]
        if "vcs_info" in origin:
            source = f"{origin['vcs_info']['vcs']}+{source}"
        elif origin.get("dir_info", {}).get("editable"):
            source = f"-e {source}"
    pip = f"{sys.executable} -m pip install"
    # An isolated build would compile against the newest OpenSpiel instead of the installed one.
    return (
        f"{pip} -U setuptools cmake pybind11 && "
        f"{pip} --force-reinstall --no-deps --no-cache-dir --no-build-isolation {source}"
    )


@functools.cache
def _load() -> tuple[Any, str]:
    try:
        compiled = importlib.import_module("open_spiel_vec._compiled")
    except ImportError as error:
        return None, f"the compiled engines are not built ({error})"
    if (installed := _headers.fingerprint()) != compiled.FINGERPRINT:
        return None, (
            f"the compiled engines were built for the headers of open_spiel "
            f"{compiled.FINGERPRINT}, but {installed} is installed"
        )
    try:
        compiled.check_abi(pyspiel.load_game("tic_tac_toe"))
    except (AttributeError, RuntimeError) as error:
        return None, f"the compiled engines cannot call this pyspiel ({error})"
    return compiled, ""


def module() -> Any:
    """The compiled module, or None."""
    return _load()[0]


def why_missing() -> str:
    return f"{_load()[1]}. With a C++20 compiler, rebuild them by running: {_rebuild_command()}"
