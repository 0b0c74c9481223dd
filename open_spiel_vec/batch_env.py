"""The array API."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from open_spiel.python.rl_environment import ObservationType

from open_spiel_vec._core.options import (
    Autoreset,
    BackendChoice,
    EngineChoice,
    Options,
    Players,
    Seed,
    StartMethod,
    TensorKind,
)
from open_spiel_vec._core.protocols import Source, State
from open_spiel_vec._core.table import Rows, Table
from open_spiel_vec._engines.planning import recipes
from open_spiel_vec._pool.front import Front
from open_spiel_vec._pool.pool import Pool
from open_spiel_vec.batch import Batch
from open_spiel_vec.snapshot import Snapshot

__all__ = ["BatchEnv", "make"]


class BatchEnv(Front):
    """Many envs that take and return arrays. Build one with `make`.

    Every call raises UsageError once the pool is closed or while another thread is using it, and
    WorkerError if an env or its worker fails, which closes the pool.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._copies, self._records = pool.options.copy, pool.options.record
        self._first_steps = np.full((pool.num_envs, self.spec.num_players), -1, np.int32)

    def _read_start(self, table: Table, ids: np.ndarray, rows: Rows) -> Batch:
        self._first_steps[rows] = -1
        return self._read(table, ids, rows)

    def _read(self, table: Table, ids: np.ndarray, rows: Rows) -> Batch:
        fields = table.read(ids, rows, self._copies)
        fields["env_ids"], fields["_legal_bits"] = ids.copy(), fields.pop("legal_bits")
        fields["_first_steps"] = self._first_steps
        batch = object.__new__(Batch)  # A frozen class's own constructor costs as much as a step.
        object.__setattr__(batch, "__dict__", fields)
        if self._records:
            ended = table.ended(ids, rows).tolist()
            object.__setattr__(batch, "_final_histories", list(map(table.notes.pop, ended)))
        return batch

    def reset(
        self,
        env_ids: ArrayLike | None = None,
        *,
        seed: Seed = None,
        states: Sequence[State | None] | None = None,
    ) -> Batch:
        """Resets those envs alone, and returns their rows.

        Args:
            env_ids: Idle envs, or None for all.
            seed: Restarts their random streams. With a list of one for each env, each deals as
                env 0 would with that seed, and None in the list leaves a stream as it is.
            states: A `pyspiel.State` to start from, or None, for each env. They are copied.

        Raises:
            UsageError: An env is busy, or a state is terminal or of another game.
        """
        return self._pool.reset(self._read_start, env_ids, seed, states)

    def step(self, actions: ArrayLike) -> Batch:
        """Steps every env, and returns their rows.

        Args:
            actions: Integers, [B], or [B, P] in a simultaneous game: an array, list or CPU tensor.

        Raises:
            IllegalActionError: An action is not legal. No env has moved.
            UsageError: The shape or type is wrong, or an env is busy or was never reset.
        """
        return self._pool.step(self._read, actions)

    def send(self, actions: ArrayLike, env_ids: ArrayLike | None = None) -> None:
        """Starts a step in each of those idle envs, or in all. It checks them as `step` does."""
        self._pool.send(actions, env_ids)

    def recv(self, batch_size: int | None = None, timeout: float | None = None) -> Batch:
        """The rows of sent envs that have finished.

        Args:
            batch_size: Just so many, those that were ready first. None is all, and at least one.
            timeout: The most seconds to wait.

        Raises:
            TimeoutError: The time ran out. Nothing is lost.
            UsageError: Fewer steps are pending than are asked for.
        """
        return self._pool.recv(self._read, batch_size, timeout)

    def snapshot(self, env_ids: ArrayLike | None = None) -> Snapshot:
        """Those envs' positions, histories, totals and random streams.

        Args:
            env_ids: Idle envs, or None for all.

        Raises:
            UsageError: An env is busy, was never reset, or holds more than a snapshot can.
        """
        return self._pool.snapshot(env_ids)

    def restore(
        self, snapshot: Snapshot, env_ids: ArrayLike | None = None, *, seed: Seed = None
    ) -> Batch:
        """Makes those envs stand as the snapshot's did. They need no `reset` first.

        Args:
            snapshot: One entry for each env, from any pool of this game.
            env_ids: Idle envs, or None for all.
            seed: Gives them new random streams instead, as in `reset`.

        Returns:
            Their rows, with the running totals, and with no reward or ending.

        Raises:
            UsageError: The snapshot has another length or game, or an env is busy or cannot take
                one. Nothing has changed.
        """
        return self._pool.restore(self._read_start, snapshot, env_ids, seed)


def make(
    game: Source,
    num_envs: int | None = None,
    *,
    seed: int | None = None,
    first_env_id: int = 0,
    players: Players | None = None,
    observation_type: TensorKind | ObservationType | None = None,
    autoreset: Autoreset = "same_step",
    max_episode_steps: int | None = None,
    copy: bool = True,
    packed: bool = False,
    record: bool = False,
    engine: EngineChoice = "auto",
    backend: BackendChoice = "auto",
    num_workers: int | None = None,
    start_method: StartMethod | None = None,
    step_timeout: float | None = None,
    max_restarts: int = 0,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
) -> BatchEnv:
    """Builds a pool of envs.

    Args:
        game: A game string, a `pyspiel.Game`, or a list of Environments or of functions that
            make them.
        num_envs: 1 by default, or the length of the list.
        seed: An env's randomness depends on this and its id alone.
        first_env_id: Added to the ids that seed the streams, so that pools can share one run.
        players: Whose tensor is returned: "current" or "all".
        observation_type: "observation" or "information_state"; None chooses as OpenSpiel does.
        autoreset: "same_step", "next_step" or "disabled", as in Gymnasium.
        max_episode_steps: Episodes that reach this length are truncated.
        copy: False returns views that are good only until those envs next step.
        packed: Views and masks come as bytes, which `spec.unpack` and `spec.unpack_mask` expand.
        record: Keeps each finished game's moves, for `batch.final_histories`.
        engine: What steps the games: "auto", "python", "bridge" or "kernel".
        backend: Where they run: "auto", "inline", "thread", "process" or "ray".
        num_workers: By default, the physical cores that this process may use.
        start_method: "spawn", "forkserver" or "fork", for worker processes.
        step_timeout: The seconds that a worker may take over one call before it is killed.
        max_restarts: How many failed workers are replaced before WorkerError is raised.
        low: A lower bound for `spec.low`, as a number or an array.
        high: An upper bound for `spec.high`, likewise.

    Raises:
        UnsupportedGameError: The game is unknown or cannot be run as asked, or memory is short.
        UsageError: An option is wrong.
        WorkerError: A factory raised, or a worker failed to start.
    """
    given = locals()
    options = Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})
    return BatchEnv(Pool(recipes.for_source(game, num_envs, options)))
