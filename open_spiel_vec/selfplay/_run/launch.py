"""Runs `ranks=N` on this machine, through torch.multiprocessing. The caller only supervises."""

import contextlib
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

import cloudpickle
import psutil
import torch
import torch.distributed as dist
from tqdm import tqdm

from open_spiel_vec import UsageError
from open_spiel_vec._networks.base import Network
from open_spiel_vec._spiel.registry import Registrations
from open_spiel_vec._system import machine, spawning, subclasses
from open_spiel_vec.selfplay._algorithm import Algorithm
from open_spiel_vec.selfplay._ranks import Ranks, group
from open_spiel_vec.selfplay._ranks.watch import Verdict
from open_spiel_vec.selfplay._run.request import Request
from open_spiel_vec.selfplay._run.stopping import Stop

_LOOPBACK = "127.0.0.1"
_TICK_SECONDS = 0.1
_SUPERVISOR = -1
_From = TypeVar("_From")
_To = TypeVar("_To")
Work = Callable[[Request, Ranks, Stop], int]
_users_classes: list[type] = []
"""In a rank, those that the caller had imported, which a request or a checkpoint may name."""


def _those_that_can(convert: Callable[[_From], _To], values: Iterable[_From]) -> list[_To]:
    """If a class that stays behind is needed, the search for its name says so."""
    converted = []
    for value in values:
        with contextlib.suppress(Exception):
            converted.append(convert(value))
    return converted


def _serve(rank: int, count: int, port: int, device: str, timeout: float, *parcels: bytes) -> None:
    stop, store = Stop(), dist.TCPStore(_LOOPBACK, port)
    with stop.noting_signals(second_interrupt_aborts=False):
        try:
            if sys.platform != "win32":
                interface = "lo" if sys.platform == "linux" else "lo0"
                os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface)
            tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leak.
            torch.set_num_threads(max(1, machine.usable_cores() // count))
            dist.init_process_group("gloo", store=store, rank=rank, world_size=count)
            with group.joined(device, timeout, store) as ranks:
                job, registrations, *classes = parcels
                pickle.loads(registrations).apply()
                _users_classes.extend(_those_that_can(pickle.loads, classes))
                work, request = pickle.loads(job)
                steps = work(request, ranks, stop)
            if rank == 0:
                store.set("result", f"{steps} {int(stop.signal)}")
            dist.destroy_process_group()
        except BaseException as error:
            Verdict.on_error(rank, error).post(store)
            sys.exit(1)


def _ending(code: int) -> str:
    return (
        f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
    )


def _supervise(processes: list[BaseProcess], timeout: float, stop: Stop) -> str:
    """Waits for the ranks, and says what went wrong with the first that failed."""
    stopped_ticks, told = [0] * len(processes), 0
    while (codes := {each.exitcode for each in processes}) != {0} and codes <= {None, 0}:
        living = {rank: each for rank, each in enumerate(processes) if each.exitcode is None}
        news, told = (0, told) if told else (stop.signal, stop.signal)
        for rank, each in living.items():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(each.pid)
                if news:
                    process.send_signal(news)
                is_stopped = process.status() == psutil.STATUS_STOPPED
                stopped_ticks[rank] = (stopped_ticks[rank] + 1) * is_stopped
            if stopped_ticks[rank] * _TICK_SECONDS > timeout:  # No other rank may be left to see.
                return f"rank {rank} froze: it has been suspended for {timeout:g} seconds"
        connection.wait([each.sentinel for each in living.values()], _TICK_SECONDS)
    failed = [(each.exitcode, rank) for rank, each in enumerate(processes) if each.exitcode]
    return f"rank {min(failed)[1]} {_ending(min(failed)[0])}" if failed else ""


def _kill(processes: list[BaseProcess]) -> None:
    for each in processes:
        each.kill()
    for each in processes:
        each.join()


def run(work: Work, request: Request, count: int, stop: Stop) -> int:
    try:
        parcels = [cloudpickle.dumps((work, request)), Registrations.of_this_process().pickled()]
    except Exception as error:
        raise UsageError(f"every rank needs a copy of train's arguments, but: {error}") from error
    classes = [*subclasses.of_users(Network), *subclasses.of_users(Algorithm)]
    parcels += _those_that_can(cloudpickle.dumps, classes)
    # The store would listen on every interface, so it is given a socket.
    listener = socket.create_server((_LOOPBACK, 0))
    port = listener.getsockname()[1]
    store = dist.TCPStore(
        _LOOPBACK, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    arguments = count, port, request.device, request.rank_timeout, *parcels
    with stop.noting_signals(second_interrupt_aborts=True):
        with spawning.without_main():
            processes = torch.multiprocessing.spawn(_serve, arguments, count, join=False).processes
        try:
            failure = _supervise(processes, request.rank_timeout, stop)
        finally:
            _kill(processes)
    if store.check(["result"]):
        steps, number = map(int, store.get("result").split())
        stop.note(number)
        return steps
    if verdict := Verdict.read(store):
        raise verdict.as_error()
    stop.deliver()  # It came before the ranks had begun.
    raise Verdict(_SUPERVISOR, failure).as_error()
