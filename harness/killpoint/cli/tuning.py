"""Settings of the whole process, which only the command may make: under pytest the process is the user's."""

import contextlib
import ctypes
import gc
import importlib
import os

from killpoint.cli.options import SiteValues

# aiohttp reads the system's certificates twice, for defaults that killpoint never uses.
# pydantic reads the metadata of every installed package, to look for plugins.
_WHILE_IMPORTING = {"SSL_CERT_FILE": os.devnull, "PYDANTIC_DISABLE_PLUGINS": "1"}
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def _run_as_batch_work() -> None:
    """Dozens of threads wake each other. If they also preempt each other, a run takes a twentieth longer."""
    with contextlib.suppress(OSError):  # a sandbox may refuse
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _return_memory() -> None:
    """glibc would keep a heap for every few threads, and in those the buffers of each closed connection."""
    with contextlib.suppress(AttributeError):  # another C library
        for option, value in ((_M_ARENA_MAX, 2), (_M_MMAP_THRESHOLD, 128 * 1024)):
            ctypes.CDLL(None).mallopt(option, value)


def load_engine(site: SiteValues) -> None:
    """Import all that runs trials, in about two thirds of the usual time, while the API server starts."""
    _run_as_batch_work()
    gc.disable()
    if site["cluster"] in (None, "local") and not any(site[key] for key in ("kubernetes", "program", "port")):
        from killpoint.clusters import core

        core.start_early()
    saved = {name: os.environ[name] for name in _WHILE_IMPORTING if name in os.environ}
    os.environ |= _WHILE_IMPORTING
    try:
        importlib.import_module("killpoint.engine.run")
    finally:
        for name in _WHILE_IMPORTING:
            del os.environ[name]
        os.environ |= saved
    gc.freeze()
    # Parsed JSON is many objects and no cycles. A trial that has ended is one large, old cycle.
    gc.set_threshold(20_000, 2, 2)
    _return_memory()
    gc.enable()
