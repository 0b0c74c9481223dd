"""What BatchEnv and AsyncVectorEnv have in common."""

from typing import Any, Self

from numpy.typing import ArrayLike

from open_spiel_vec._core.options import BackendName, EngineName
from open_spiel_vec._engines.python.reach import CallMethod, Change, Read, SetAttribute
from open_spiel_vec._pool.pool import Pool
from open_spiel_vec.spec import Spec


class Front:
    _pool: Pool

    @property
    def spec(self) -> Spec:
        return self._pool.description.spec

    @property
    def num_envs(self) -> int:
        return self._pool.num_envs

    @property
    def engine(self) -> EngineName:
        """The engine that was chosen."""
        return self._pool.description.engine

    @property
    def backend(self) -> BackendName:
        """The backend that was chosen."""
        return self._pool.backend.name

    @property
    def worker_pids(self) -> list[int]:
        """Empty for the inline and thread backends."""
        return self._pool.backend.worker_pids()

    @property
    def restarts(self) -> int:
        """How many workers have been replaced."""
        return self._pool.backend.restarts

    def get_states(self, env_ids: ArrayLike | None = None) -> list[Any]:
        """Independent `pyspiel.State` copies, with their history.

        Args:
            env_ids: Idle envs, or None for all.

        Raises:
            UsageError: An env is busy or has no state, or its state cannot leave its worker.
        """
        return self._pool.get_states(env_ids)

    def get_attr(self, name: str, indices: ArrayLike | None = None) -> list[Any]:
        """An attribute of each chosen Environment.

        Args:
            name: The attribute.
            indices: An id, several, or None for all.

        Raises:
            UsageError: An env is busy, or a value cannot be pickled.
            Exception: Whatever an env raises, such as AttributeError. The pool goes on.
        """
        return list(self._pool.call(Read(getattr, (name,)), indices).values())

    def set_attr(self, name: str, value: object, indices: ArrayLike | None = None) -> None:
        """Sets an attribute of each chosen Environment. It takes and raises as `get_attr` does."""
        self._change(SetAttribute(name, value), indices)

    def env_method(
        self, name: str, *args: object, indices: ArrayLike | None = None, **kwargs: object
    ) -> list[Any]:
        """Calls a method of each chosen Environment, and returns each result.

        The next step respects what it changed. It takes `indices` and raises as `get_attr` does.
        """
        return self._change(CallMethod(args, kwargs, name), indices)

    def _change(self, change: Change, indices: ArrayLike | None) -> list[object]:
        return list(self._pool.call(change, indices).values())

    def close(self) -> None:
        """Stops the workers and frees the memory. Safe to repeat, at any time, from any thread."""
        self._pool.close()

    def __len__(self) -> int:
        return self._pool.num_envs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.num_envs} envs, "
            f"engine={self.engine!r}, backend={self.backend!r}>"
        )
