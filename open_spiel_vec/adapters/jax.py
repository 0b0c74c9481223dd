"""A pool whose `reset` and `step` work inside `jit` and `lax.scan`."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

import open_spiel_vec as osv
from open_spiel_vec._pool.xla import Loan
from open_spiel_vec._system.arguments import integer, ordered
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.adapters._arguments import GameArgument, make_pool

with needs_extra("jax"):
    import jax
    from jax.experimental import io_callback

    from open_spiel_vec.adapters._jax_ffi import STEP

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


def _as_words(seed: int | jax.Array | None) -> np.ndarray | jax.Array:
    """A seed in pieces of 32 bits, which is all that JAX carries by default. None has no pieces."""
    if seed is None:
        return np.zeros(0, np.uint32)
    if isinstance(seed, jax.Array) and jax.dtypes.issubdtype(seed.dtype, jax.dtypes.prng_key):
        return jax.random.key_data(seed).ravel()
    if isinstance(seed, jax.Array) and seed.dtype.kind in "iu":
        return seed.ravel()
    if isinstance(seed, np.ndarray) and seed.dtype == np.uint32:  # A raw key, on the host.
        return seed.ravel()
    whole = integer("seed", seed, 0)
    return np.frombuffer(whole.to_bytes(4 + 4 * (whole.bit_length() // 32), "little"), "<u4")


def _as_seed(words: np.ndarray | jax.Array) -> int | None:
    shifted = [word << 32 * place for place, word in enumerate(words.tolist())]
    return sum(shifted) if shifted else None


def _wait_for_queued_calls() -> None:
    try:
        jax.effects_barrier()
    except jax.errors.JaxRuntimeError:
        # The failed program's results hold this error. So does the token by which JAX orders calls,
        # which would fail every later one, and JAX has no public way to drop it.
        jax._src.dispatch.runtime_tokens.clear()


class _HostCall:
    """A method of the pool, as a JAX function that runs in its program's order."""

    def __init__(
        self, method: Callable[[np.ndarray], osv.Batch], shapes: JaxBatch, loan: Loan
    ) -> None:
        self._loan = loan
        self._method, self._shapes, self._jitted = method, shapes, jax.jit(self._trace)

    def __call__(self, argument: np.ndarray | jax.Array) -> JaxBatch:
        _wait_for_queued_calls()
        return jax.block_until_ready(self._jitted(argument))  # Under `jit`, this waits for nothing.

    def _rows(self, argument: jax.Array) -> JaxBatch:
        with self._loan.taken_back():
            batch = self._method(np.asarray(argument))
        return JaxBatch._make(getattr(batch, name) for name in JaxBatch._fields)

    def _trace(self, argument: jax.Array) -> JaxBatch:
        if (mesh := jax.typeof(argument).sharding.mesh).empty:
            return io_callback(self._rows, self._shapes, argument, ordered=True)
        # One device makes the call. If it alone raised, the others would wait for it for ever.
        batch = io_callback(self._rows_or_blanks, self._shapes, argument, ordered=True)
        batch = jax.lax.with_sharding_constraint(batch, jax.NamedSharding(mesh, jax.P()))
        check = functools.partial(io_callback, self._raise_if_blank, self._shapes)
        return jax.shard_map(check, mesh=mesh, in_specs=jax.P(), out_specs=jax.P())(batch)

    def _rows_or_blanks(self, argument: jax.Array) -> JaxBatch:
        try:
            return self._rows(argument)
        except Exception as error:
            self._error = error
            return jax.tree.map(
                lambda rows: np.full(rows.shape, -1).astype(rows.dtype), self._shapes
            )

    def _raise_if_blank(self, batch: JaxBatch) -> JaxBatch:
        if np.asarray(batch.env_ids)[0] < 0:
            raise self._error
        return batch


class _CompiledStep(_HostCall):
    def _trace(self, actions: jax.Array) -> JaxBatch:
        if not jax.typeof(actions).sharding.mesh.empty:
            return super()._trace(actions)
        wide = actions if actions.dtype.itemsize == 8 else actions.astype(np.int32)
        rows = STEP.bind(wide, stepper=self._loan.stepper, callback=self._by_callback)
        return JaxBatch(jax.numpy.arange(len(actions), dtype=np.int32), *rows)

    def _by_callback(self, actions: jax.Array) -> tuple[jax.Array, ...]:
        return io_callback(self._rows, self._shapes, actions, ordered=True)[1:]


class JaxEnv:
    """The games run on the host, and JAX calls them in the order of your program.

    Args:
        game: What `make` takes.
        num_envs: 1 by default, or the length of a list of envs.
        seed: An integer or a JAX key.
        **options: Passed on to `make`, except `copy` and `record`.

    Raises:
        UsageError: An option is wrong.
        UnsupportedGameError: `make` refuses the game.
    """

    def __init__(
        self,
        game: GameArgument,
        num_envs: int | None = None,
        *,
        seed: int | jax.Array | None = None,
        **options: object,
    ) -> None:
        options["seed"] = _as_seed(_as_words(seed))
        self._env = env = make_pool(game, num_envs, options, copy=True, record=False)
        self.spec, self.num_envs = env.spec, len(env)
        self._shapes = self._result_shapes(options.get("players"), options.get("packed"))
        self._loan = loan = Loan(env, JaxBatch._fields[1:])
        self._reset = _HostCall(lambda words: env.reset(seed=_as_seed(words)), self._shapes, loan)
        self._step = (_CompiledStep if loan.stepper else _HostCall)(env.step, self._shapes, loan)

    def _result_shapes(self, players: object, packed: object) -> JaxBatch:
        """Not read from a reset, which would use up a deal."""
        spec = self.spec

        def rows(dtype: type, *shape: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self.num_envs, *shape), dtype)

        viewers = [spec.num_players] * (players == "all" or spec.is_simultaneous)
        movers = [spec.num_players] * spec.is_simultaneous
        views = rows(np.float32, *viewers, spec.info_state_size)
        masks = rows(np.bool_, *movers, spec.num_actions)
        if packed:
            views = rows(np.uint8, *viewers, spec.packed_size)
            masks = rows(np.uint8, *movers, -(-spec.num_actions // 8))
        count, flag, each = rows(np.int32), rows(np.bool_), rows(np.float32, spec.num_players)
        return JaxBatch._make([count, views, masks, count, each, flag, flag, flag, each, count])

    def __len__(self) -> int:
        return self.num_envs

    def reset(self, *, seed: int | jax.Array | None = None) -> JaxBatch:
        """Resets every env. `seed`, an integer or a JAX key, restarts their random streams."""
        return self._reset(_as_words(seed))

    def step(self, actions: ArrayLike | jax.Array) -> JaxBatch:
        """Steps every env.

        Args:
            actions: Integers, [B], or [B, P] in a simultaneous game.

        Raises:
            UsageError: The shape or type is wrong.
            jax.errors.JaxRuntimeError: With the message of any error of `BatchEnv.step`, such as
                an illegal action. Under `jit`, JAX may raise it only when a result is read.
        """
        shape = self._shapes.legal_mask.shape[:-1]
        actions = ordered("actions", actions)
        try:
            array = jax.numpy.asarray(actions)
        except (TypeError, ValueError, OverflowError) as error:
            raise osv.UsageError(
                f"actions must be an array or a list of integers: {error}"
            ) from None
        if array.shape != shape or array.dtype.kind not in "iu":
            raise osv.UsageError(
                f"expected integer actions of shape {shape}, not {array.dtype} of {array.shape}"
            )
        return self._step(array)

    def close(self) -> None:
        """Waits for the steps that JAX has queued, and stops the workers."""
        try:
            _wait_for_queued_calls()
        finally:
            with self._loan.taken_back():
                self._env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *unused: object) -> None:
        self.close()
