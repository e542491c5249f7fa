"""Polling for something that a part of the cluster is about to do."""

import time
from collections.abc import Callable
from typing import TypeVar

from killpoint.base.errors import ApiError, KillpointError

PATIENCE_SECONDS = 90
T = TypeVar("T")


def until(
    done: Callable[[], object],
    complaint: str,
    *,
    check: Callable[[], None] = lambda: None,
    evidence: Callable[[], str] = str,
    seconds: float = PATIENCE_SECONDS,
) -> None:
    """Return once `done()` is true. `check` raises if there is no point in waiting."""
    began = time.monotonic()
    refusal = ""
    while True:
        try:
            if done():
                return
        except ApiError as error:
            refusal = f" The last answer was: {str(error)[:400]}"
        check()
        waited = time.monotonic() - began
        if waited > seconds:
            raise KillpointError(f"{complaint} within {seconds:g} s.{refusal} {evidence()}".rstrip())
        time.sleep(min(0.25, 0.01 + waited / 100))


def throttled(look: Callable[[], T], seconds: float = 1) -> Callable[[], T | None]:
    """Every trial asks at every tick, which is too often to look."""
    last: tuple[float, T | None] = (-seconds, None)

    def answer() -> T | None:
        nonlocal last
        if time.monotonic() - last[0] >= seconds:
            last = (time.monotonic(), last[1])
            last = (last[0], look())
        return last[1]

    return answer
