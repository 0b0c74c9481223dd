"""What BatchEnv and AsyncVectorEnv have in common."""

from typing import Any, Self

from open_spiel_vec._pool import Pool
from open_spiel_vec.engines import attributes
from open_spiel_vec.spec import Spec


class Front:
    _pool: Pool[Any]

    @property
    def spec(self) -> Spec:
        return self._pool.description.spec

    @property
    def num_envs(self) -> int:
        return self._pool.num_envs

    @property
    def engine(self) -> str:
        """The engine that was chosen."""
        return self._pool.description.engine

    @property
    def backend(self) -> str:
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

    def get_states(self, env_ids: Any = None) -> list[Any]:
        """Independent `pyspiel.State` copies, with their history."""
        return self._pool.get_states(env_ids)

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        """An attribute of each chosen Environment. `indices` is an id, several, or None for all."""
        return self._pool.read_envs(indices, getattr, name)

    def set_attr(self, name: str, value: Any, indices: Any = None) -> None:
        self._change(indices, setattr, name, value)

    def env_method(self, name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        """Calls a method of each chosen Environment. The next step respects what it changed."""
        return self._change(indices, attributes.call_method, name, args, kwargs)

    def _change(self, indices: Any, function: Any, *args: Any) -> list[Any]:
        return self._pool.change_envs(indices, function, *args)

    def close(self) -> None:
        """Stops the workers. Safe to repeat, with steps in flight, and from any thread."""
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
