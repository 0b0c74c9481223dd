"""The result of a reset or a step."""

import dataclasses
import functools

import numpy as np

from open_spiel_vec._system import bits
from open_spiel_vec.errors import UsageError

__all__ = ["Batch"]


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """One row for each env. B rows, P players, D tensor size, A actions.

    With `packed=True`, the views and the mask are uint8, with the last axes that `Spec` unpacks.
    """

    env_ids: np.ndarray
    """int32 [B]"""
    info_state: np.ndarray
    """float32 [B, D] for the player to move, or [B, P, D] for all players."""
    legal_mask: np.ndarray
    """bool [B, A], or [B, P, A] in a simultaneous game."""
    current_player: np.ndarray
    """int32 [B], in OpenSpiel's ids: -2 is simultaneous and -4 is terminal."""
    rewards: np.ndarray
    """float32 [B, P]: every player's reward for this step."""
    terminated: np.ndarray
    """bool [B]: the rules ended the episode."""
    truncated: np.ndarray
    """bool [B]: the step limit or a worker's restart cut the episode short."""
    episode_returns: np.ndarray
    """float32 [B, P]: running totals; on a row that just ended, the finished episode's."""
    episode_lengths: np.ndarray
    """int32 [B], likewise."""
    final_info_state: np.ndarray
    """float32 [K, P, D]: all players' last view, for the K rows that just ended."""
    _legal_bits: np.ndarray = dataclasses.field(repr=False)
    is_first: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    """bool [B]: the view is the first of an episode."""
    _final_histories: list[list[int]] | None = dataclasses.field(default=None, repr=False)
    _first_steps: np.ndarray | None = dataclasses.field(default=None, repr=False)
    """The pool's [envs, P]: when each seat first decided, or -1. `decisions` fills it in."""

    def __len__(self) -> int:
        return len(self.env_ids)

    @functools.cached_property
    def _legal_lists(self) -> tuple[np.ndarray, np.ndarray]:
        return bits.as_lists(self._legal_bits)

    @property
    def legal_actions(self) -> np.ndarray:
        """int32: each row's legal actions, ascending, end to end."""
        return self._legal_lists[0]

    @property
    def legal_offsets(self) -> np.ndarray:
        """int64 [B + 1], or [B * P + 1] in a simultaneous game: where each list begins."""
        return self._legal_lists[1]

    @property
    def final_histories(self) -> list[list[int]]:
        """OpenSpiel's whole history, chance included, for each of the K rows that just ended.

        Raises:
            UsageError: The pool was not made with `record=True`.
        """
        if self._final_histories is None:
            raise UsageError("final_histories needs a pool that was made with record=True")
        return self._final_histories

    def sample_actions(self, rng: np.random.Generator | int | None = None) -> np.ndarray:
        """Uniform legal actions.

        Args:
            rng: A generator, a seed for one, or None for fresh randomness.

        Returns:
            int64 [B], or [B, P] in a simultaneous game, with -1 where there is no legal action.
        """
        sets = self._legal_bits
        generator = rng if hasattr(rng, "random") else np.random.default_rng(rng)
        fractions = generator.random(sets.shape[:-1])  # type: ignore[union-attr]
        return bits.pick(sets, fractions)
