"""Talks to many Pipes at once without ever blocking on one.

`Connection.send_bytes` blocks on a full pipe and `recv_bytes` on half a message, so either could
hang on a frozen worker.
"""

import contextlib
import os
import queue
import select
import socket
import sys
import threading
from multiprocessing.connection import Connection
from typing import Protocol

from open_spiel_vec._backends.remote.transport import Event

_SOCKET_BUFFER = 2**22


class Switchboard(Protocol):
    def open(self, index: int, connection: Connection) -> None: ...
    def drop(self, index: int) -> None: ...
    def post(self, index: int, message: bytes, written: int = 0) -> None: ...
    def poll(self, timeout: float) -> list[Event]: ...


class ThreadedSwitchboard:
    """A reading and a writing thread for each Pipe. Windows cannot wait on over 63 at once."""

    def __init__(self) -> None:
        self._outboxes: dict[int, queue.SimpleQueue[bytes | None]] = {}
        self._inbox: queue.SimpleQueue[tuple[int, object, bytes | None]] = queue.SimpleQueue()

    def open(self, index: int, connection: Connection) -> None:
        outbox = self._outboxes[index] = queue.SimpleQueue()
        inbox = self._inbox

        def write() -> None:
            with contextlib.suppress(Exception):
                while (message := outbox.get()) is not None:
                    connection.send_bytes(message)

        def read() -> None:
            with contextlib.suppress(Exception):
                while True:
                    inbox.put((index, outbox, connection.recv_bytes()))
            inbox.put((index, outbox, None))

        for loop in (write, read):
            threading.Thread(target=loop, name=f"open_spiel_vec-{index}", daemon=True).start()

    def drop(self, index: int) -> None:
        if outbox := self._outboxes.pop(index, None):
            outbox.put(None)

    def post(self, index: int, message: bytes, written: int = 0) -> None:
        self._outboxes[index].put(message)

    def poll(self, timeout: float) -> list[Event]:
        events: list[Event] = []
        with contextlib.suppress(queue.Empty):
            while True:
                index, outbox, reply = self._inbox.get(timeout=timeout)
                timeout = 0
                if self._outboxes.get(index) is outbox:  # Not from a worker since replaced.
                    events.append((index, reply))
        return events


def for_this_system() -> Switchboard:
    if sys.platform != "win32" and hasattr(select, "poll"):
        from open_spiel_vec._backends.remote.process.polling import PollingSwitchboard

        return PollingSwitchboard()
    return ThreadedSwitchboard()


def widen(connection: Connection) -> None:
    """Lets a large message leave in one write, as far as the system allows."""
    if sys.platform != "win32":
        with (
            contextlib.suppress(OSError),
            socket.socket(fileno=os.dup(connection.fileno())) as duplicate,
        ):
            duplicate.setblocking(True)  # A default time-out would have made it non-blocking.
            duplicate.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
