"""On PYTHONPATH, this takes from every Python process what Windows lacks."""

import multiprocessing.context
import multiprocessing.resource_tracker  # Imported first: on Linux it needs what goes below.
import os
import select
import signal
import subprocess  # noqa: F401

import psutil  # noqa: F401

MISSING = {
    os: "fork forkpty register_at_fork sched_getaffinity sched_yield memfd_create",
    select: "poll epoll",
    signal: "pthread_sigmask SIGSTOP SIGIO SIGHUP SIGUSR1 SIGCHLD",
}
multiprocessing.resource_tracker._HAVE_SIGMASK = False
for module, names in MISSING.items():
    for name in names.split():
        delattr(module, name)
multiprocessing.get_all_start_methods = lambda: ["spawn"]
multiprocessing.set_start_method("spawn")
