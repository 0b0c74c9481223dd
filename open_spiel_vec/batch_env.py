"""The array API."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from open_spiel_vec._front import Front
from open_spiel_vec._options import Options
from open_spiel_vec._pool import Pool
from open_spiel_vec._table import Rows, Table
from open_spiel_vec.batch import Batch
from open_spiel_vec.engines import recipes

__all__ = ["BatchEnv", "make"]


def _read_batch(copy: bool, table: Table, ids: np.ndarray, rows: Rows) -> Batch:
    is_slice = isinstance(rows, slice)
    if not is_slice:
        views, mask = table.info_state.take(ids, 0), table.legal_mask.take(ids, 0)
        bits = table.legal_bits.take(ids, 0)
    elif copy and len(ids) == table.layout.num_envs:
        views, mask, bits = table.give_away()
    else:
        views, mask, bits = table.info_state[rows], table.legal_mask[rows], table.legal_bits[rows]
        if copy:
            views, mask, bits = views.copy(), mask.copy(), bits.copy()
    terminated, truncated = table.terminated[rows].copy(), table.truncated[rows].copy()
    return Batch(
        ids.copy(),
        views,
        mask,
        table.current_player[rows].copy(),
        table.rewards[rows].astype(np.float32),
        terminated,
        truncated,
        table.episode_returns[rows].astype(np.float32),
        table.episode_lengths[rows].copy(),
        table.final_info_state.take(ids.compress(terminated | truncated), 0),
        bits,
    )


class BatchEnv(Front):
    """Many envs that take and return arrays. Build one with `make`."""

    _pool: Pool[Batch]

    def __init__(self, pool: Pool[Batch]) -> None:
        self._pool = pool

    def reset(
        self, env_ids: Any = None, *, seed: int | None = None, states: Sequence[Any] | None = None
    ) -> Batch:
        """Resets those envs alone, and returns their rows.

        `states` holds a `pyspiel.State` to start from, or None, for each id. They are copied.
        """
        return self._pool.reset(env_ids, seed, states)

    def step(self, actions: Any) -> Batch:
        """Steps every env. `actions` is [B], or [B, P] in a simultaneous game."""
        return self._pool.step(actions)

    def send(self, actions: Any, env_ids: Any = None) -> None:
        """Starts a step in each of those idle envs."""
        self._pool.send(actions, env_ids)

    def recv(self, batch_size: int | None = None, timeout: float | None = None) -> Batch:
        """All rows that are ready, at least one; or just the `batch_size` that were ready first.

        After `timeout` seconds it raises TimeoutError, and loses nothing.
        """
        return self._pool.recv(batch_size, timeout)


def make(
    game: Any,
    num_envs: int | None = None,
    *,
    seed: int | None = None,
    players: str | None = None,
    observation_type: Any = None,
    autoreset: str = "same_step",
    max_episode_steps: int | None = None,
    copy: bool = True,
    engine: str = "auto",
    backend: str = "auto",
    num_workers: int | None = None,
    start_method: str | None = None,
    step_timeout: float | None = None,
    max_restarts: int = 0,
    low: Any = None,
    high: Any = None,
) -> BatchEnv:
    """Builds a pool of envs.

    Args:
        game: A game string, a `pyspiel.Game`, or a list of Environments or of functions that
            make them.
        num_envs: 1 by default, or the length of the list.
        seed: An env's randomness depends on this and its id alone.
        players: Whose tensor is returned: "current" or "all".
        observation_type: "observation" or "information_state"; None chooses as OpenSpiel does.
        autoreset: "same_step", "next_step" or "disabled", as in Gymnasium.
        max_episode_steps: Episodes that reach this length are truncated.
        copy: False returns views that are good only until those envs next step.
        engine: What steps the games: "auto", "python", "bridge" or "kernel".
        backend: Where they run: "auto", "inline", "thread", "process" or "ray".
        num_workers: By default, the physical cores that this process may use.
        start_method: "spawn", "forkserver" or "fork", for worker processes.
        step_timeout: The seconds that a worker may take over one call before it is killed.
        max_restarts: How many failed workers are replaced before WorkerError is raised.
        low: A lower bound for `spec.low`, as a number or an array.
        high: An upper bound for `spec.high`, likewise.
    """
    options = Options(
        seed=seed,
        players=players,
        observation_type=observation_type,
        autoreset=autoreset,
        max_episode_steps=max_episode_steps,
        copy=copy,
        engine=engine,
        backend=backend,
        num_workers=num_workers,
        start_method=start_method,
        step_timeout=step_timeout,
        max_restarts=max_restarts,
        low=low,
        high=high,
    )
    recipe = recipes.for_source(game, num_envs, options)
    return BatchEnv(Pool(recipe, functools.partial(_read_batch, options.copy)))
