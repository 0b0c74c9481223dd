"""The errors that the library raises."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from open_spiel.python import rl_environment

__all__ = ["IllegalActionError", "UnsupportedGameError", "UsageError", "VecError", "WorkerError"]
_warned: set[str] = set()

if TYPE_CHECKING:
    _SpielIllegalAction = ValueError
else:  # OpenSpiel 1.6 has no error of this name.
    _SpielIllegalAction = getattr(rl_environment, "IllegalActionError", ValueError)


class VecError(Exception):
    """The base of every error below."""


class UnsupportedGameError(VecError, ValueError):
    """The game cannot be run as asked."""


class UsageError(VecError, ValueError):
    """A wrong shape, type or option, or a call at the wrong time."""


class _BadValueError(VecError, ValueError):
    pass


class IllegalActionError(_BadValueError, _SpielIllegalAction):
    """An action is not legal. No env in the call has moved."""

    def __init__(self, env_id: int, player: int, action: int, legal_actions: list[int]) -> None:
        super().__init__(env_id, player, action, legal_actions)
        self.env_id = env_id
        self.player = player
        self.action = action
        self.legal_actions = legal_actions

    def __str__(self) -> str:
        return (
            f"action {self.action} is illegal for player {self.player} in env {self.env_id}; "
            f"the legal actions are {self.legal_actions}. No env has moved."
        )


class WorkerError(VecError):
    """An env raised, or its worker died or timed out. `exitcode` is set if the worker died."""

    def __init__(
        self,
        message: str,
        env_ids: Iterable[int] = (),
        exitcode: int | None = None,
        remote_traceback: str = "",
    ) -> None:
        super().__init__(message)
        self.env_ids = list(env_ids)
        self.exitcode = exitcode
        self.remote_traceback = remote_traceback

    def __str__(self) -> str:
        return f"{self.args[0]}\n\n{self.remote_traceback}".strip()


class RulesError(VecError):
    """A game's own rules raised, or broke a promise. It names the moves and the author's line."""

    __module__ = "open_spiel_vec.rules"


def warn(message: str) -> None:
    """Internal: warns, and blames the first caller outside this package."""
    callers = (
        frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    own = itertools.takewhile(lambda package: str(package).startswith("open_spiel_vec"), callers)
    warnings.warn(message, RuntimeWarning, stacklevel=len(list(own)) + 1)


def warn_once(message: str) -> None:
    """Internal: warns unless this process has given that message before."""
    if message not in _warned:
        _warned.add(message)
        warn(message)


class EnvFailure(Exception):
    """Internal: how an engine names the env that raised. Backends turn it into a WorkerError."""

    def __init__(self, env: int, reason: str | BaseException) -> None:
        if isinstance(reason, RulesError):
            reason = f"an error {reason}"
        elif isinstance(reason, BaseException):
            reason = "".join(traceback.format_exception_only(reason)).strip()
        super().__init__(env, reason)
        self.env = env
        self.reason = reason

    def as_worker_error(self, first_id: int = 0) -> WorkerError:
        env_id = first_id + self.env
        is_all_said = isinstance(self.__cause__, RulesError | None)
        trace = "" if is_all_said else "".join(traceback.format_exception(self.__cause__))
        return WorkerError(f"env {env_id} raised {self.reason}", [env_id], None, trace)


class Unsendable(Exception):
    """Internal: the envs would not arrive in another process as they are here."""


class NeedsFork(Unsendable):
    """Internal: the envs hold something that only a forked process can inherit."""
