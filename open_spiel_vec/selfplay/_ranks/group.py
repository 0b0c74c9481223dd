"""Exchanges between ranks: gloo for CPUs and for small messages, and NCCL between GPUs."""

import contextlib
import datetime
import functools
import os
import pickle
import socket
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import torch
import torch.distributed as dist
from torch import Tensor, nn

from open_spiel_vec import UsageError, WorkerError
from open_spiel_vec.selfplay._ranks import Ranks, Value
from open_spiel_vec.selfplay._ranks.watch import Process, Watch

_ARRIVAL = datetime.timedelta(minutes=5)
_NOTE_BYTES = 4096
_MOST_SWAPPED = 2**18  # Numbers that reach one rank. Beyond this, a ring's fewer bytes pay.


def size_from_outside() -> int:
    """Of the group that torchrun or the caller has put this process in. Zero if it is alone."""
    if not dist.is_available():
        return 0
    if dist.is_initialized():
        size = dist.get_world_size()
    else:
        size = int(os.environ.get("WORLD_SIZE", 0)) * dist.is_torchelastic_launched()
    return size if size > 1 else 0


def may_be_restarted() -> bool:
    return dist.is_available() and (dist.is_initialized() or dist.is_torchelastic_launched())


def _own_device(name: str, place: int, neighbours: int) -> str:
    if name != "cuda" or not torch.cuda.is_available():
        return name
    if neighbours > (gpus := torch.cuda.device_count()):
        raise UsageError(f"{neighbours} ranks on this machine need a GPU each, but it has {gpus}")
    torch.cuda.set_device(place)
    return f"cuda:{place}"


def _scatter(flat: Tensor, parts: Sequence[Tensor]) -> None:
    for part, values in zip(parts, flat.split([each.numel() for each in parts]), strict=True):
        part.copy_(values.view(part.shape))


class Group(Ranks):
    def __init__(self, device: str, gloo: dist.ProcessGroup, watch: Watch) -> None:
        self.index, self.count = dist.get_rank(), dist.get_world_size()
        self._gloo, self._watch, self._waited = gloo, watch, 0.0
        hosts = self.gather(socket.gethostname())
        place, neighbours = (x.count(hosts[self.index]) for x in (hosts[: self.index], hosts))
        super().__init__(_own_device(str(device), place, neighbours))
        self._spans_machines = neighbours < self.count
        self._nccl = None
        if set(self.gather(self.device.type)) == {"cuda"}:
            with self._exchange():
                self._nccl = dist.new_group(backend="nccl")

    def close(self) -> None:
        for each in filter(None, (self._nccl, self._gloo)):
            dist.destroy_process_group(each)
        del self._nccl, self._gloo  # Their sockets close only now, which wakes any who wait.

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[None]:
        started = time.perf_counter()
        with self._watch.waiting():
            yield
        self._waited += time.perf_counter() - started

    def pulse(self) -> None:
        self._watch.pulse()

    def take_waiting_seconds(self) -> float:
        seconds, self._waited = self._waited, 0.0
        return seconds

    def _swap(self, own: Tensor) -> list[Tensor]:
        """Every rank's tensor, in one round of messages. gloo's collectives take several rounds."""
        everyone = [own if x == self.index else torch.empty_like(own) for x in range(self.count)]
        others = [x for x in range(self.count) if x != self.index]
        with self._exchange():
            works = [dist.irecv(everyone[x], x, self._gloo) for x in others]
            works += [dist.isend(own, x, self._gloo) for x in others]
            for each in filter(None, works):
                each.wait()
        return everyone

    def gather(self, own: Value) -> list[Value]:
        data = pickle.dumps(own)
        note = data.ljust(_NOTE_BYTES, b"\0") if len(data) <= _NOTE_BYTES else bytes(_NOTE_BYTES)
        notes = self._swap(torch.frombuffer(bytearray(note), dtype=torch.uint8))
        if all(each[0] for each in notes):  # No pickle begins with a zero.
            return [pickle.loads(each.numpy().tobytes()) for each in notes]
        everyone = [own] * self.count
        with self._exchange():
            dist.all_gather_object(everyone, own, self._gloo)
        return everyone

    def to_first(self, own: Value) -> list[Value]:
        everyone = [own] * self.count * self.is_first
        with self._exchange():
            dist.gather_object(own, everyone or None, 0, self._gloo)
        return everyone

    def from_first(self, compute: Callable[[], Value]) -> Value:
        box = [compute() if self.is_first else None]
        with self._exchange():
            dist.broadcast_object_list(box, 0, self._gloo)
        return cast(Value, box[0])

    def _sum(self, tensor: Tensor) -> Tensor:
        """Devices other than NVIDIA's go by way of the CPU."""
        sent = tensor if tensor.is_cuda else tensor.cpu()
        is_small = self.count == 2 or sent.numel() * self.count <= _MOST_SWAPPED
        if is_small and not sent.is_cuda:  # Each adds them in the same order.
            return functools.reduce(torch.add, self._swap(sent)).to(tensor.device)
        with self._exchange():
            dist.all_reduce(sent, group=self._nccl if sent.is_cuda else self._gloo)
        return sent.to(tensor.device)

    def add_up(self, numbers: Sequence[float]) -> list[float]:
        return self._sum(torch.tensor(numbers, dtype=torch.float64, device="cpu")).tolist()

    @torch.no_grad()
    def average_gradients(
        self, weights: Sequence[Tensor], rows: int, is_late: bool
    ) -> tuple[int, bool]:
        header = [rows, is_late, *(each.grad is not None for each in weights)]
        gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in weights]
        parts = [each.flatten() * rows for each in gradients]
        if self._nccl:  # NCCL does not make the caller wait, so the watch would miss a late rank.
            total, late, *users = self.add_up(header)
            flat = self._sum(torch.cat(parts))
        else:  # Each message costs far more than its bytes, so all goes in one.
            flat = self._sum(torch.cat([*parts, torch.tensor(header, device=self.device).float()]))
            flat, (total, late, *users) = flat[: -len(header)], flat[-len(header) :].tolist()
        _scatter(flat.div_(max(total, 1)), gradients)
        for each, gradient, is_used in zip(weights, gradients, users, strict=True):
            each.grad = gradient if is_used else None  # Or momentum and decay would move it.
        return int(total), bool(late)

    def share_work(
        self, compute: Callable[[Tensor], Tensor], matrices: list[Tensor]
    ) -> list[Tensor]:
        costs, loads = [x.numel() * min(x.shape) for x in matrices], [0] * self.count
        results = [torch.zeros_like(each) for each in matrices]
        for at in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
            loads[owner := loads.index(min(loads))] += costs[at]
            if owner == self.index:
                results[at] = compute(matrices[at])
        if results:
            _scatter(self._sum(torch.cat([each.flatten() for each in results])), results)
        return results

    @torch.no_grad()
    def copy_first(self, networks: list[nn.Module], with_weights: bool = False) -> None:
        """Between machines the weights go too, since unlike processors may round unlike."""
        tensors: list[Tensor] = []
        for network in networks:
            tensors += network.buffers()
            tensors += network.parameters() if with_weights or self._spans_machines else ()
        if tensors := [each for each in tensors if each.numel()]:
            octets = [each.cpu().flatten().contiguous().view(torch.uint8) for each in tensors]
            with self._exchange():
                dist.broadcast(flat := torch.cat(octets), 0, self._gloo)
            for each, own, first in zip(
                tensors, octets, flat.split([*map(len, octets)]), strict=True
            ):
                if not own.equal(first):
                    each.copy_(first.clone().view(each.dtype).view(each.shape))


@contextlib.contextmanager
def _new_threads_yield() -> Iterator[None]:
    """gloo's reader spins on a lock that its sender holds. If waking lets it take the sender's
    core, each message costs a time slice. Threads that start under SCHED_BATCH do not do that."""
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _join_torchrun() -> None:
    """Its store outlives a restart, and gloo would dial the addresses that the last start left.

    So the ranks first agree on a new prefix, which the first rank answers to each one's greeting.
    """
    store, rank, size = next(dist.rendezvous("env://", timeout=_ARRIVAL))
    prefix = own = uuid.uuid4().hex
    if rank:
        store.set(f"greeting{rank}", own)
        prefix = store.get(f"answer to {own}").decode()
        store.add(f"{prefix} joined", 1)
    deadline = time.monotonic() + _ARRIVAL.total_seconds()
    while not rank and store.add(f"{prefix} joined", 0) < size - 1:
        if time.monotonic() > deadline:
            raise WorkerError(f"not all of the {size} ranks arrived within {_ARRIVAL}")
        for other in range(1, size):
            store.set(f"answer to {store.get(f'greeting{other}').decode()}", prefix)
        time.sleep(0.05)
    dist.init_process_group(
        "gloo", store=dist.PrefixStore(prefix, store), rank=rank, world_size=size
    )


@contextlib.contextmanager
def joined(device: str, timeout: float, store: dist.Store | None = None) -> Iterator[Group]:
    """`store` is that of our own launcher. Whatever is raised inside reaches the other ranks."""
    with contextlib.ExitStack() as stack:
        if not dist.is_initialized():
            _join_torchrun()
            stack.callback(dist.destroy_process_group)
        with _new_threads_yield():
            gloo = dist.new_group(backend="gloo")
        arrivals = [(uuid.uuid4().hex, Process.own())] * dist.get_world_size()
        dist.all_gather_object(arrivals, arrivals[0], gloo)
        if store is None:  # It outlives this call, so the watch's keys get a name of their own.
            store = dist.PrefixStore(arrivals[0][0], gloo.get_group_store())
        watch = Watch(store, dist.get_rank(), [process for _, process in arrivals], timeout)
        with watch.watching():
            group = Group(device, gloo, watch)
            del gloo
            stack.callback(group.close)
            yield group
            group.add_up([0])  # No rank leaves while the first may still fail to save.
