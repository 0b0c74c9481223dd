"""A switchboard for POSIX systems: non-blocking descriptors, waited on together."""

import collections
import os
import select
import struct
import sys
from multiprocessing.connection import Connection
from typing import Any

from open_spiel_vec._backends.remote.transport import Event

assert sys.platform != "win32"

_SHORT_HEAD, _LONG_HEAD = struct.Struct("!i"), struct.Struct("!iQ")  # Connection's own framing.
_READ_SIZE = 2**16


class _Line:
    def __init__(self, index: int, connection: Connection) -> None:
        self.index = index
        self.fd = connection.fileno()
        self.outbox: collections.deque[memoryview] = collections.deque()
        self._head = b""
        self._body: bytearray | None = None
        self._filled = 0

    def flush(self) -> None:
        try:
            while self.outbox:
                written = os.write(self.fd, self.outbox[0])
                self.outbox[0] = self.outbox[0][written:]
                if not self.outbox[0]:
                    self.outbox.popleft()
        except BlockingIOError:
            pass
        except OSError:  # The worker has gone, which the next read reports.
            self.outbox.clear()

    def read(self, events: list[Event]) -> None:
        """Adds all that has arrived to `events`."""
        try:
            while self._read_body(events) if self._body is not None else self._read_head(events):
                pass
        except BlockingIOError:
            events.append((self.index, b""))
        except (EOFError, OSError):
            events.append((self.index, None))

    def _read_body(self, events: list[Any]) -> bool:
        assert self._body is not None
        count = os.readv(self.fd, [memoryview(self._body)[self._filled :]])
        if not count:
            raise EOFError
        self._filled += count
        if self._filled == len(self._body):
            events.append((self.index, self._body))
            self._body = None
        return True

    def _read_head(self, events: list[Event]) -> bool:
        fresh = os.read(self.fd, _READ_SIZE)
        if not fresh:
            raise EOFError
        data, at = self._head + fresh, 0
        while len(data) - at >= _LONG_HEAD.size:  # Every reply is at least this long.
            (size,), start = _SHORT_HEAD.unpack_from(data, at), at + _SHORT_HEAD.size
            if size < 0:
                size, start = _LONG_HEAD.unpack_from(data, at)[1], at + _LONG_HEAD.size
            at = start + size
            if at <= len(data):
                events.append((self.index, data[start:at]))
            else:
                self._body, self._filled = bytearray(size), len(data) - start
                self._body[: self._filled] = data[start:]
        self._head = data[at:]
        return len(fresh) == _READ_SIZE or at != len(data)


class PollingSwitchboard:
    def __init__(self) -> None:
        self._poller: Any = select.poll()
        self._by_index: dict[int, _Line] = {}
        self._by_fd: dict[int, _Line] = {}

    def open(self, index: int, connection: Connection) -> None:
        line = self._by_index[index] = self._by_fd[connection.fileno()] = _Line(index, connection)
        os.set_blocking(line.fd, False)
        self._poller.register(line.fd, select.POLLIN)

    def drop(self, index: int) -> None:
        if line := self._by_index.pop(index, None):
            self._poller.unregister(self._by_fd.pop(line.fd).fd)

    def post(self, index: int, message: bytes, written: int = 0) -> None:
        line, size = self._by_index[index], len(message)
        head = _SHORT_HEAD.pack(size) if size < 2**31 else _LONG_HEAD.pack(-1, size)
        if left := memoryview(head + message)[written:]:
            line.outbox.append(left)
            line.flush()
        if line.outbox:
            self._poller.modify(line.fd, select.POLLIN | select.POLLOUT)

    def poll(self, timeout: float) -> list[Event]:
        events: list[Event] = []
        for fd, flags in self._poller.poll(1000 * timeout):
            line = self._by_fd[fd]
            if flags & select.POLLOUT:
                line.flush()
                events.append((line.index, b""))
                if not line.outbox:
                    self._poller.modify(fd, select.POLLIN)
            if flags != select.POLLOUT:
                line.read(events)
        return events
