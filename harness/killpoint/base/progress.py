"""Shows that a long step is alive, and how long it should take. A short step shows nothing."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

from killpoint.base.console import for_log

QUIET_SECONDS = 2.0
LINE_SECONDS = 20.0
_LONG_SECONDS = 20  # a step expected to take this long is announced at once

_terminal = threading.Lock()  # one step at a time is animated; the others print lines
_thread = threading.local()


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


class Step:
    def __init__(self, title: str, estimate: float | None, only_if_long: bool) -> None:
        self._only_if_long = only_if_long
        self._title = for_log(title)
        self._estimate = estimate
        self._detail = ""
        self._began = time.monotonic()
        self._over = threading.Event()
        self._outcome = "stopped after"

    def update(self, detail: str) -> None:
        self._detail = for_log(detail)

    def estimate(self, seconds: float) -> None:
        self._estimate = seconds

    def _elapsed(self) -> str:
        return duration(time.monotonic() - self._began)

    def _line(self) -> str:
        expected = f" of about {duration(self._estimate)}" if self._estimate else ""
        return f"{self._title}: {self._detail}{', ' if self._detail else ''}{self._elapsed()}{expected}"

    def _show(self, out: TextIO) -> None:
        if (self._estimate or 0) < _LONG_SECONDS and self._over.wait(QUIET_SECONDS):
            return
        with contextlib.suppress(OSError, ValueError):  # a closed stderr must not end the work
            if out.isatty() and _terminal.acquire(blocking=False):
                try:
                    self._animate(out)
                finally:
                    _terminal.release()
            else:
                expected = f" (about {duration(self._estimate)})" if self._estimate else ""
                if not self._only_if_long:
                    print(f"{self._title}{expected} ...", file=out, flush=True)
                while not self._over.wait(LINE_SECONDS):
                    print(self._line(), file=out, flush=True)
            if not self._only_if_long:
                print(f"{self._title}: {self._outcome} {self._elapsed()}", file=out, flush=True)

    def _animate(self, out: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots", Text(self._line()))
        console = Console(file=out)
        with Live(spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False):
            while not self._over.wait(0.25):
                spinner.update(text=Text(self._line()))


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """For this thread's steps, where they are part of a larger one."""
    _thread.is_muted = True
    try:
        yield
    finally:
        _thread.is_muted = False


@contextlib.contextmanager
def step(title: str, estimate: float | None = None, *, only_if_long: bool = False) -> Iterator[Step]:
    """Report on the real stderr while the block runs. `estimate` is in seconds.

    With `only_if_long` no line marks the start or the end: the caller prints a result.
    """
    current = Step(title, estimate, only_if_long)
    if getattr(_thread, "is_muted", False):
        yield current
        return
    painter = threading.Thread(target=current._show, args=(sys.__stderr__ or sys.stderr,), daemon=True)
    painter.start()
    try:
        yield current
        current._outcome = "done in"
    finally:
        current._over.set()
        painter.join()
