"""Chooses and starts the backend."""

import multiprocessing

from open_spiel_vec._backends.base import Backend
from open_spiel_vec._backends.inline import InlineBackend
from open_spiel_vec._backends.remote.process import launch
from open_spiel_vec._backends.remote.process.transport import ProcessTransport
from open_spiel_vec._backends.remote.supervisor import RemoteBackend
from open_spiel_vec._backends.thread import ThreadBackend
from open_spiel_vec._core.options import BackendName, StartMethod
from open_spiel_vec._engines.planning.recipes import BaseRecipe
from open_spiel_vec._system import machine
from open_spiel_vec.errors import NeedsFork, Unsendable, UnsupportedGameError, UsageError, warn

# What a lock-step call to worker processes costs beyond the stepping itself.
_ROUND_TRIP_SECONDS = 300e-6
# A step shorter than this is never shared, so threads would only add their bookkeeping.
_TOO_SHORT_FOR_THREADS = 15e-6
_SURELY_WORTH_THREADS = 256


def _fastest(recipe: BaseRecipe, num_workers: int) -> BackendName:
    if recipe.options.is_supervised:
        return "process"
    if multiprocessing.current_process().daemon:  # Such a process may have no children.
        return "inline" if recipe.why_not_threads() else "thread"
    if recipe.wants_own_process():
        return "process"
    if num_workers == 1:
        return "inline"
    if not recipe.why_not_threads():
        is_tiny = recipe.num_envs < _SURELY_WORTH_THREADS and (
            recipe.seconds_per_step() * recipe.num_envs < _TOO_SHORT_FOR_THREADS
        )
        return "inline" if is_tiny else "thread"
    if recipe.why_inseparable():
        return "inline"
    saved = recipe.seconds_per_step() * recipe.num_envs * (1 - 1 / num_workers)
    return "process" if saved > _ROUND_TRIP_SECONDS else "inline"


def _in_processes(recipe: BaseRecipe, num_workers: int) -> Backend:
    def start(method: StartMethod) -> Backend:
        return RemoteBackend(recipe, ProcessTransport(method, num_workers), num_workers)

    chosen = recipe.options.start_method
    if multiprocessing.current_process().daemon:
        raise Unsendable("this process is a daemon, which may not start workers")
    if num_workers > 1 and (reason := recipe.why_inseparable()):
        raise Unsendable(reason)
    if chosen == "fork":
        return start(chosen)
    try:
        if reason := recipe.why_unsendable():
            raise Unsendable(reason)
        return start(chosen or "spawn")
    except Unsendable as error:
        if chosen or not (launch.fork_is_safe() or isinstance(error, NeedsFork)):
            raise
    return start("fork")


def _on_ray(recipe: BaseRecipe) -> Backend:
    from open_spiel_vec._backends.remote.ray import RayTransport

    transport = RayTransport()
    num_workers = min(recipe.options.num_workers or transport.num_cpus(), recipe.num_envs)
    try:
        if reason := recipe.why_unsendable() or (num_workers > 1 and recipe.why_inseparable()):
            raise Unsendable(reason)
        return RemoteBackend(recipe, transport, num_workers)
    except Unsendable as error:
        raise UnsupportedGameError(f"these envs cannot be sent to Ray: {error}") from error


def start_backend(recipe: BaseRecipe) -> Backend:
    options = recipe.options
    if options.backend == "ray":
        return _on_ray(recipe)
    num_workers = min(options.num_workers or machine.usable_cores(), recipe.num_envs)
    name = _fastest(recipe, num_workers) if options.backend == "auto" else options.backend
    if name == "thread":
        if reason := recipe.why_not_threads():
            raise UnsupportedGameError(f"backend='thread' cannot serve: {reason}. Use 'process'.")
        return ThreadBackend(recipe, num_workers)
    if name == "process":
        try:
            return _in_processes(recipe, num_workers)
        except Unsendable as error:
            problem = f"these envs cannot be sent faithfully to worker processes: {error}"
            if options.is_supervised:
                raise UsageError(
                    f"step_timeout and max_restarts need workers, but {problem}. "
                    f"Pass functions that build the envs."
                ) from error
        warn(f"Running in-process, because {problem}")
    return InlineBackend(recipe)
