"""The RawArray into which workers write tensors and masks.

`multiprocessing.RawArray()` itself dies of SIGBUS when /dev/shm fills up, fails when that is
read-only, and can reach a worker only as it starts, before the sizes are known. So the memory is
reserved here, and multiprocessing builds the RawArray over it.
"""

import contextlib
import ctypes
import mmap
import os
import socket
import sys
import tempfile
import uuid
from collections.abc import Iterator
from multiprocessing import sharedctypes
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from open_spiel_vec._core.fields import SHARED, Layout
from open_spiel_vec._system import machine
from open_spiel_vec.errors import UnsupportedGameError

_FILL = bytes(2**20)


def _offsets(layout: Layout) -> list[int]:
    offsets = [0]
    for field in SHARED:
        offsets.append(offsets[-1] - layout.nbytes(field) // -mmap.PAGESIZE * mmap.PAGESIZE)
    return offsets


def _reserve(size: int) -> int:
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with contextlib.suppress(OSError), open(os.memfd_create("open_spiel_vec"), "wb") as file:
            file.truncate(size)  # Only the machine's memory limits this file.
            return os.dup(file.fileno())
    problems = []
    for folder in ("/dev/shm", None):
        try:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as temporary:
                while (written := temporary.tell()) < size:  # A full disk shows now, not later.
                    temporary.write(_FILL[: size - written])
                return os.dup(temporary.fileno())
        except OSError as error:
            problems.append(f"{folder or 'the temporary folder'}: {error.strerror}")
    raise UnsupportedGameError(
        f"the workers need {machine.format_bytes(size)} of shared memory ({'; '.join(problems)}). "
        f"Enlarge /dev/shm (docker run --shm-size), point TMPDIR at a larger folder, use fewer "
        f"envs, or use backend='inline'."
    )


@contextlib.contextmanager
def _as_socket(connection: Connection) -> Iterator[socket.socket]:
    borrowed = socket.socket(fileno=connection.fileno())
    try:
        borrowed.setblocking(True)
        yield borrowed
    finally:
        borrowed.detach()


class SharedTensors:
    """`handle` is a descriptor, or on Windows a name; None makes new memory."""

    def __init__(self, layout: Layout, handle: Any = None) -> None:
        self._layout = layout
        size = _offsets(layout)[-1]
        if sys.platform == "win32":
            self._handle = handle or f"open_spiel_vec-{uuid.uuid4().hex}"
            self._memory = mmap.mmap(-1, size, tagname=self._handle)
        else:
            self._handle = _reserve(size) if handle is None else handle
            self._memory = mmap.mmap(self._handle, size)

    def create_memoryview(self) -> memoryview:
        """What multiprocessing asks of a RawArray's storage."""
        return memoryview(self._memory)

    def arrays(self) -> dict[str, np.ndarray]:
        """They keep the memory mapped for as long as they live, even past `close`."""
        offsets = _offsets(self._layout)
        raw_array = sharedctypes.rebuild_ctype(ctypes.c_uint8, self, offsets[-1])  # type: ignore
        return {
            field.name: np.ndarray(*self._layout.array_type(field), raw_array, offset)
            for field, offset in zip(SHARED, offsets, strict=False)
        }

    def share(self, side_channel: Connection) -> str | None:
        if sys.platform == "win32":
            return str(self._handle)
        with contextlib.suppress(OSError), _as_socket(side_channel) as line:  # A death shows later.
            socket.send_fds(line, [b"\0"], [self._handle])
        return None

    @classmethod
    def receive(
        cls, side_channel: Connection, layout: Layout, address: Any
    ) -> dict[str, np.ndarray]:
        if sys.platform != "win32":
            with _as_socket(side_channel) as line:
                address = socket.recv_fds(line, 1, 1)[1][0]
        side_channel.close()
        shared = cls(layout, address)
        shared.close()
        return shared.arrays()

    def close(self) -> None:
        if isinstance(self._handle, int):
            os.close(self._handle)
            self._handle = None
