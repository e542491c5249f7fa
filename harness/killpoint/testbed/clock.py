"""How much of the clock's time counts as time that a subject was given.

A request that the proxy has yet to read, or an admission that a starved scheduler has yet to make, looks
like an idle subject. So a wait runs slower on a crowded machine, and stops while killpoint itself is behind.
"""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from killpoint.base import loop

_BEAT = 0.05
_LATE = 0.05
SLOWEST = 0.2
TICK, LONG_TICK = 0.05, 0.5
_STRETCHED = 10.0


def _share() -> float:
    """The part of a processor that a runnable thread gets. The cores and the threads are the kernel's."""
    try:
        runnable = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    except (OSError, ValueError, IndexError):
        return 1
    return max(SLOWEST, min(1, 2 * (os.cpu_count() or 1) / max(1, runnable)))


class Clock:
    def __init__(self) -> None:
        self._rate, self._due = 1.0, time.monotonic() + _BEAT
        self.lost = 0.0  # seconds that did not count, since the run began
        loop.run(self._start())

    @property
    def rate(self) -> float:
        return 0 if time.monotonic() > self._due + _LATE else self._rate

    async def _start(self) -> None:
        self._task = asyncio.create_task(self._beat())

    async def _beat(self) -> None:
        while True:
            self._due = (began := time.monotonic()) + _BEAT
            await asyncio.sleep(_BEAT)
            self._rate = 0 if time.monotonic() > self._due + _LATE else _share()
            self.lost += (time.monotonic() - began) * (1 - max(self._rate, SLOWEST))

    def now(self) -> float:
        return time.monotonic() - self.lost

    async def close(self) -> None:
        self._task.cancel()


class Stopwatch:
    """The times of one wait."""

    def __init__(self, pace: Clock, limit: float) -> None:
        self.idle = 0.0  # that the subject was given, and did not use
        self.quiet = 0.0  # the same, since anything last changed
        self._pace = pace
        self._deadline = time.monotonic() + limit

    @property
    def tick(self) -> float:
        return TICK if self.idle < _STRETCHED else LONG_TICK

    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def count(self, passed: float, *, held: bool, busy: Callable[[], bool]) -> None:
        """`held` is whether a fault keeps the subject from its work."""
        rate = self._pace.rate
        if held:
            given = self.quiet = 0.0
        elif rate and not busy():
            # What is left of a long wait is for the subject's timers. A long tick means that we starved.
            given = (1 if self.idle > _STRETCHED else rate) * min(passed, 2 * self.tick)
            self.idle, self.quiet = self.idle + given, self.quiet + given
        else:
            given = passed * max(rate, SLOWEST)
        self._deadline += passed - given  # it was not the subject that was slow
