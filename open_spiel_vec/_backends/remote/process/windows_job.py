"""Has Windows end the workers with this process, even while a game holds their GIL for ever."""

import ctypes
import functools
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE, _CHILDREN_ARE_FREE = 0x2000, 0x1000
_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits."""

    _fields_ = [
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("others", ctypes.c_uint64 * 15),
    ]


@functools.cache
def _job() -> wintypes.HANDLE:
    """Never closed by us, and no child inherits it."""
    job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
    limits = _Limits(flags=_KILL_ON_CLOSE | _CHILDREN_ARE_FREE)
    _kernel.SetInformationJobObject(
        job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
    )
    return job


def adopt(process_handle: int) -> None:
    """If Windows refuses, the worker still has its lifeline."""
    _kernel.AssignProcessToJobObject(_job(), wintypes.HANDLE(process_handle))
