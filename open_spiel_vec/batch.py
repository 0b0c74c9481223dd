"""The result of a reset or a step."""

import dataclasses
import functools

import numpy as np

from open_spiel_vec import _legal

__all__ = ["Batch"]


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """One row for each env. B rows, P players, D tensor size, A actions."""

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

    def __len__(self) -> int:
        return len(self.env_ids)

    @functools.cached_property
    def _legal_lists(self) -> tuple[np.ndarray, np.ndarray]:
        return _legal.as_lists(self._legal_bits)

    @property
    def legal_actions(self) -> np.ndarray:
        """int32: each row's legal actions, ascending, end to end."""
        return self._legal_lists[0]

    @property
    def legal_offsets(self) -> np.ndarray:
        """int64 [B + 1], or [B * P + 1] in a simultaneous game: where each list begins."""
        return self._legal_lists[1]

    def sample_actions(self, rng: np.random.Generator | int | None = None) -> np.ndarray:
        """Uniform legal actions, int64 [B] or [B, P]; -1 where there is none."""
        bits = self._legal_bits
        generator = rng if hasattr(rng, "random") else np.random.default_rng(rng)
        fractions = generator.random(bits.size // bits.shape[-1])  # type: ignore[union-attr]
        return _legal.pick(bits, fractions).reshape(bits.shape[:-1])
