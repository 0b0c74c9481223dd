"""Adapters for other libraries: `adapters.gymnasium`, `.sb3`, `.torchrl` and `.jax`."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name in ("gymnasium", "sb3", "torchrl", "jax"):  # Each imports its library.
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
