"""For the JAX adapter: lends a pool's block to games/python/xla.cc, which XLA calls."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from open_spiel_vec._pool import checks
from open_spiel_vec._pool.front import Front
from open_spiel_vec._pool.guard import exclusive
from open_spiel_vec._pool.pool import Pool
from open_spiel_vec._system import native
from open_spiel_vec.errors import EnvFailure, UsageError


@exclusive
def _refuse(pool: Pool, actions: list[int] | None, failure: tuple[int, str] | None = None) -> None:
    """Raises as `step` would have."""
    if failure:
        raise EnvFailure(*failure)
    ids = pool.idle_ids(None, "step", started=True)
    if actions:
        checks.legal_actions(np.reshape(actions, pool.table.legal_bits.shape[:-1]), ids, pool.table)
    raise UsageError("another call on this pool is running; use one thread at a time")


class Loan:
    """`stepper` is None unless a compiled engine holds all the envs, in this process."""

    def __init__(self, env: Front, fields: Sequence[str]) -> None:
        self._pool, self.stepper = (pool := env._pool), None
        if pool.backend.own_block() and (compiled := native.module()):
            refuse = functools.partial(_refuse, pool)
            self.stepper = compiled.XlaStepper(fields, pool.backend.num_threads, refuse)

    @contextlib.contextmanager
    def taken_back(self) -> Iterator[None]:
        """Around any other use of the pool, which may close it or move its arrays."""
        pool, stepper = self._pool, self.stepper
        if stepper:
            stepper.use(None, {})
        try:
            yield
        finally:
            if stepper and not (block := pool.backend.own_block()):
                stepper.stop()
            elif stepper and not len(pool.unstarted()):
                stepper.use(block, pool.table.arrays)
