"""How many trials may be under way, and which need the cluster to themselves."""

import contextlib
import os
import re
import resource
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from killpoint.base.polling import throttled

_IDLE_SHARE = 0.15


def _shortage() -> str | None:
    """A trial that only waits still has its subject's memory and its connections."""
    sizes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    if int(sizes["MemAvailable"]) < max(int(sizes["MemTotal"]) // 4, 1 << 20):
        return "memory"
    files = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    return "files" if files > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2 else None


class _Cores:
    def __init__(self) -> None:
        self._idle = self._all = 0

    def have_time(self) -> bool:
        """Whether those that killpoint may use have been idle for some of the time since the last look."""
        ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        rows = map(str.split, Path("/proc/stat").read_text().splitlines())
        ticks = [list(map(int, row[1:9])) for row in rows if row[0] in ours]
        idle, every = sum(core[3] for core in ticks), sum(map(sum, ticks))
        has_time = idle - self._idle > _IDLE_SHARE * (every - self._all)
        self._idle, self._all = idle, every
        return has_time


_recent_shortage = throttled(_shortage, 0.2)
_cores_have_time = throttled(_Cores().have_time, 0.25)


class Slots:
    """Those that one trial has taken. It gives them up as it ends, or earlier."""

    def __init__(self, among: Sequence[threading.Semaphore]) -> None:
        self._among = among
        self._taken: list[threading.Semaphore] = []

    def __enter__(self) -> Self:
        for semaphore in self._among:
            semaphore.acquire()
            self._taken.append(semaphore)
        return self

    def give_up(self, is_long_wait: bool) -> None:
        """On busy cores, one more trial would only slow the others and take memory."""
        if self._taken and (is_long_wait or _cores_have_time()) and not _recent_shortage():
            self.__exit__()

    def __exit__(self, *_: object) -> None:
        while self._taken:
            self._taken.pop().release()


class ClusterLock:
    """Trials share the cluster, but for one that disturbs what they share. That one waits for the rest."""

    def __init__(self) -> None:
        self._entry = threading.Lock()
        self._emptied = threading.Condition()
        self._holders = 0

    @contextlib.contextmanager
    def hold(self, *, alone: bool) -> Iterator[None]:
        if alone:
            with self._entry:
                with self._emptied:
                    self._emptied.wait_for(lambda: not self._holders)
                yield
            return
        with self._entry, self._emptied:
            self._holders += 1
        try:
            yield
        finally:
            with self._emptied:
                self._holders -= 1
                self._emptied.notify_all()
