"""Adapters for single-agent trainers: `adapters.gymnasium` and `adapters.sb3`."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name in ("gymnasium", "sb3"):  # Each imports its library, so only on demand.
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
