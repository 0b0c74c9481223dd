"""Thousands of OpenSpiel games stepped in parallel, with exactly OpenSpiel's results.

The names in `__all__` are supported, and so are those of `search`, `selfplay` and `adapters`.
"""

from open_spiel_vec.batch import Batch
from open_spiel_vec.batch_env import BatchEnv, make
from open_spiel_vec.errors import (
    IllegalActionError,
    UnsupportedGameError,
    UsageError,
    VecError,
    WorkerError,
)
from open_spiel_vec.snapshot import Snapshot
from open_spiel_vec.spec import Spec
from open_spiel_vec.vector_env import AsyncVectorEnv

__all__ = [
    "AsyncVectorEnv",
    "Batch",
    "BatchEnv",
    "IllegalActionError",
    "Snapshot",
    "Spec",
    "UnsupportedGameError",
    "UsageError",
    "VecError",
    "WorkerError",
    "make",
]
