"""Workers as actors on the Ray cluster that the user has connected to."""

import collections
import contextlib
import os
import time
import weakref
from typing import Any

from open_spiel_vec._backends.remote.host import Host
from open_spiel_vec._backends.remote.transport import Event, Transport
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._spiel import pickling
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.errors import Unsendable, UsageError

with needs_extra("ray"):
    import ray
    from ray.actor import ActorHandle
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_LEAST_BOOT_SECONDS = 120.0
_CLOSE_SECONDS = 1.0
# Ray goes on listing a lost node as alive for a while, so replacements avoid it for this long.
_SUSPECT_SECONDS = 60.0
# Reserving no CPU lets a replacement start on a cluster that has just lost a node.
# Ray starts an actor that reserves nothing at all through a random node, perhaps the lost one.
_Actor: Any = ray.remote(num_cpus=0, memory=2**20)(Host)


def _cpus_by_node() -> dict[str, float]:
    alive = [node for node in ray.nodes() if node["Alive"]]
    cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in alive}
    return {node: count for node, count in cpus.items() if count} or dict.fromkeys(cpus, 1)


def _stop(actors: dict[int, ActorHandle], owner: int, grace: float) -> None:
    if owner == os.getpid() and ray.is_initialized():  # Otherwise Ray would start a new cluster.
        with contextlib.suppress(ray.exceptions.RayError, ValueError):
            everyone = list(actors.values())
            if grace and everyone:
                closing = [actor.close.remote() for actor in everyone]
                ray.wait(closing, num_returns=len(closing), timeout=grace)
            for actor in everyone:
                ray.kill(actor)


class RayTransport(Transport):
    name = "ray"
    pickles_envs = True
    carries_tensors = True
    shares_clock = False

    def __init__(self) -> None:
        self._require_connection()
        self._actors: dict[int, ActorHandle] = {}
        self._nodes: dict[int, str] = {}
        self._replies: dict[int, collections.deque[ray.ObjectRef]] = {}
        self._unreachable_at: dict[str, float] = {}
        self._causes: dict[int, str] = {}
        self._finalizer = weakref.finalize(self, _stop, self._actors, os.getpid(), 0)

    @staticmethod
    def _require_connection() -> None:
        if not ray.is_initialized():
            raise UsageError("backend='ray' needs a connection to a cluster: call ray.init() first")

    def num_cpus(self) -> int:
        return max(1, int(sum(_cpus_by_node().values())))

    def launch(self, index: int, recipe: Recipe) -> bytes:
        try:
            pickled = pickling.dumps(recipe)
        except Exception as error:
            raise Unsendable(str(error)) from error
        cpus, load = _cpus_by_node(), collections.Counter(self._nodes.values())
        recently = time.monotonic() - _SUSPECT_SECONDS
        suspects = {node for node, when in self._unreachable_at.items() if when > recently}
        node = min(cpus, key=lambda each: (each in suspects, (load[each] + 0.5) / cpus[each]))
        self._nodes[index] = node
        placement = NodeAffinitySchedulingStrategy(node, soft=True)
        self._actors[index] = _Actor.options(scheduling_strategy=placement).remote(None, None)
        self._replies[index] = collections.deque()
        return pickled

    def boot_limit(self, step_limit: float) -> float:
        # Finite even without step_timeout: Ray waits for ever for an actor that it cannot place.
        return (
            _LEAST_BOOT_SECONDS
            if step_limit == float("inf")
            else max(step_limit, _LEAST_BOOT_SECONDS)
        )

    def post(self, index: int, message: bytes, written: int) -> None:
        self._require_connection()
        self._replies[index].append(self._actors[index].handle.remote(message))

    def poll(self, timeout: float) -> list[Event]:
        self._require_connection()
        events: list[Event] = []
        heads = {replies[0]: index for index, replies in self._replies.items() if replies}
        while heads and (ready := ray.wait(list(heads), timeout=0 if events else timeout)[0]):
            index = heads.pop(ready[0])
            replies = self._replies[index]
            try:
                events.append((index, ray.get(replies.popleft())))
            except ray.exceptions.RayError as error:
                if isinstance(error, ray.exceptions.ActorUnavailableError):
                    self._unreachable_at[self._nodes[index]] = time.monotonic()
                self._causes[index] = f"was lost: {error}"
                events.append((index, None))
                replies.clear()
            if replies:
                heads[replies[0]] = index
        return events

    def kill(self, index: int, has_died: bool) -> tuple[int | None, str]:
        ray.kill(self._actors.pop(index))
        del self._replies[index], self._nodes[index]
        return None, self._causes.pop(index, "was lost")

    def close(self) -> None:
        if detached := self._finalizer.detach():
            _stop(self._actors, detached[2][1], _CLOSE_SECONDS)

    def abandon(self) -> None:
        self._finalizer()
