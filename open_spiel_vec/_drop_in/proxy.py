"""What `envs.envs` holds."""

import inspect
from typing import Any

from open_spiel_vec._core.protocols import Environment
from open_spiel_vec._drop_in.session import Session
from open_spiel_vec._engines.python.reach import CallMethod, Read, SetAttribute
from open_spiel_vec._spiel import private


def _look_up(env: Environment, name: str) -> tuple[bool, object]:
    """Whether the attribute is a method, and its value if it is not."""
    value = getattr(env, name)
    return (True, None) if inspect.ismethod(value) else (False, value)


class EnvProxy:
    """Stands in for an Environment that lives in a worker.

    `twin` is a local one that answers for whatever no step can change.
    """

    def __init__(self, session: Session, index: int, twin: Environment | None) -> None:
        vars(self).update(_session=session, _index=index, _twin=twin)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in private.CONSTANTS and self._twin is not None:
            return getattr(self._twin, name)
        session, index = self._session, self._index
        is_method, value = session.pool.call(Read(_look_up, (name,)), index)[index]
        if is_method:
            return lambda *args, **kwargs: session.change(CallMethod(args, kwargs, name), index)[0]
        return value

    def __setattr__(self, name: str, value: object) -> None:
        self._session.change(SetAttribute(name, value), self._index)
