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
TICK, LONG_TICK = 0.05, 0.25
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
    """Sorts the time of one wait into that in which the subject was idle, and that in which it worked."""

    def __init__(self, clock: Clock) -> None:
        self.idle = self.worked = 0.0
        self._clock = clock

    def count(self, passed: float, tick: float, busy: Callable[[], bool]) -> float:
        """Returns the idle part. `tick` is how long it was meant to be."""
        rate = self._clock.rate
        if not rate or busy():
            self.worked += passed * max(rate, SLOWEST)
            return 0
        # What is left of a long wait is for the subject's timers. An overlong tick means that we starved.
        idle = (1 if self.idle > _STRETCHED else rate) * min(passed, 2 * tick)
        self.idle += idle
        return idle
