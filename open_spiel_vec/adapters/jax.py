"""A pool whose `reset` and `step` work inside `jit` and `lax.scan`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

import open_spiel_vec as osv
from open_spiel_vec._system.extras import needs_extra

with needs_extra("jax"):
    import jax
    from jax.experimental import io_callback
    from jax.experimental.buffer_callback import buffer_callback

__all__ = ["JaxBatch", "JaxEnv"]


class JaxBatch(NamedTuple):
    """The fields of `Batch` that have a fixed shape."""

    env_ids: jax.Array
    info_state: jax.Array
    legal_mask: jax.Array
    current_player: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    is_first: jax.Array
    episode_returns: jax.Array
    episode_lengths: jax.Array


Move = Callable[[np.ndarray, JaxBatch | None], osv.Batch]


def _fields(batch: osv.Batch) -> JaxBatch:
    return JaxBatch(*(getattr(batch, name) for name in JaxBatch._fields))


class JaxEnv:
    """The games run on the host, and JAX calls them in the order of your program.

    Args:
        game: What `make` takes.
        num_envs: 1 by default, or the length of a list of envs.
        **options: Passed on to `make`, except `copy` and `record`.

    Raises:
        UsageError: An option is wrong.
        UnsupportedGameError: `make` refuses the game.
    """

    def __init__(self, game: Any, num_envs: int | None = None, **options: Any) -> None:
        if taken := [name for name in ("copy", "record") if name in options]:
            raise osv.UsageError(f"the adapter sets {taken[0]} itself")
        self._env = osv.make(game, num_envs, **options)
        self.spec, self.num_envs = self._env.spec, len(self._env)
        self._shapes = self._result_shapes(options.get("players"), options.get("packed"))
        self._is_on_cpu = jax.default_backend() == "cpu"
        self._renew()

    def _result_shapes(self, players: str | None, packed: bool | None) -> JaxBatch:
        """Not read from a reset, which would use up a deal."""
        spec = self.spec

        def rows(dtype: type, *shape: int) -> Any:
            return jax.ShapeDtypeStruct((self.num_envs, *shape), dtype)

        viewers = [spec.num_players] * (players == "all" or spec.is_simultaneous)
        movers = [spec.num_players] * spec.is_simultaneous
        views = rows(np.float32, *viewers, spec.info_state_size)
        masks = rows(np.bool_, *movers, spec.num_actions)
        if packed:
            views = rows(np.uint8, *viewers, spec.packed_size)
            masks = rows(np.uint8, *movers, -(-spec.num_actions // 8))
        count, flag, each = rows(np.int32), rows(np.bool_), rows(np.float32, spec.num_players)
        return JaxBatch(count, views, masks, count, each, flag, flag, flag, each, count)

    def __len__(self) -> int:
        return self.num_envs

    def _renew(self) -> None:
        """Each call reads this reference and writes it, which keeps XLA from reordering them."""
        with jax.ensure_compile_time_eval():
            self._order = jax.new_ref(np.int32(0))
        self._jitted_reset = jax.jit(functools.partial(self._call, self._reset))
        self._jitted_step = jax.jit(functools.partial(self._call, self._step))

    def _call(self, move: Move, argument: jax.Array) -> JaxBatch:
        def fill(context: object, results: Any, given: Any, order: object) -> None:
            rows: Any = JaxBatch._make(map(np.asarray, results[0]))
            try:
                batch = move(np.asarray(given), rows)
            except BaseException:
                # JAX deletes a failed program's references, so no program may keep this one.
                self._renew()
                jax.clear_caches()
                raise
            for name, ours in zip(JaxBatch._fields, rows, strict=True):
                if (theirs := getattr(batch, name)) is not ours:
                    ours[...] = theirs

        def on_host(given: jax.Array) -> JaxBatch:
            return _fields(move(np.asarray(given), None))

        if not self._is_on_cpu:
            return io_callback(on_host, self._shapes, argument, ordered=True)
        # Several times faster than `io_callback`, since the games write into XLA's own buffers.
        shapes = self._shapes, jax.ShapeDtypeStruct((), np.int32)
        call = buffer_callback(fill, shapes, has_side_effect=True)
        batch, self._order[...] = call(argument, self._order[...])
        return batch

    def _reset(self, words: np.ndarray, unused: JaxBatch | None) -> osv.Batch:
        seed = sum(word << 32 * place for place, word in enumerate(words.tolist()))
        return self._env.reset(seed=seed if len(words) else None)

    def _step(self, actions: np.ndarray, rows: JaxBatch | None) -> osv.Batch:
        return self._env._step_into(actions, rows)

    def reset(self, *, seed: int | jax.Array | None = None) -> JaxBatch:
        """Resets every env. `seed` restarts their random streams, and may be traced."""
        if isinstance(seed, int | np.integer):  # It may not fit in JAX's 32 bits.
            if seed < 0:
                raise osv.UsageError(f"seed must be 0 or more, not {seed}")
            data = int(seed).to_bytes(4 + 4 * (int(seed).bit_length() // 32), "little")
            return self._jitted_reset(np.frombuffer(data, np.uint32))
        return self._jitted_reset(np.zeros(0, np.uint32) if seed is None else jax.numpy.ravel(seed))

    def step(self, actions: Any) -> JaxBatch:
        """Steps every env.

        Args:
            actions: Integers, [B], or [B, P] in a simultaneous game.

        Raises:
            UsageError: The shape or type is wrong.
            jax.errors.JaxRuntimeError: With the message of any error of `BatchEnv.step`, such as
                an illegal action. JAX may raise it only when a result is read.
        """
        actions, shape = jax.numpy.asarray(actions), self._shapes.legal_mask.shape[:-1]
        if actions.shape != shape or actions.dtype.kind not in "iu":
            raise osv.UsageError(
                f"expected integer actions of shape {shape}, not {actions.dtype} of {actions.shape}"
            )
        return self._jitted_step(actions)

    def close(self) -> None:
        """Waits for the steps that JAX has queued, and stops the workers."""
        try:
            jax.effects_barrier()
        finally:
            self._env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *unused: object) -> None:
        self.close()
