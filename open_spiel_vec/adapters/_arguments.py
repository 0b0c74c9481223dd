"""How every adapter builds its pool."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pyspiel

from open_spiel_vec import BatchEnv, UsageError, make

GameArgument: TypeAlias = str | pyspiel.Game | Sequence[object]


def make_pool(
    game: GameArgument, num_envs: int | None, options: Mapping[str, object], **ours: object
) -> BatchEnv:
    """`make`, with the user's options and those that the adapter depends on."""
    if taken := [name for name in ours if name in options]:
        raise UsageError(f"the adapter sets {taken[0]} itself")
    return make(game, num_envs, **options, **ours)  # type: ignore[arg-type]
