"""Reading the option values that the command and the pytest plugin share."""

import math
from collections.abc import Sequence
from pathlib import Path

from killpoint import programs, subject
from killpoint.documents import suggest
from killpoint.errors import UsageError
from killpoint.subject import Job


def schedulers(text: str | None) -> list[str] | None:
    if text is None:
        return None
    try:
        return subject.scheduler_list(subject.words(text) or [""])
    except ValueError as error:
        raise UsageError(f"--with: {error}") from error


def own_programs(pairs: Sequence[str]) -> dict[str, Path]:
    found = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if not path:
            raise UsageError(f"--program {pair}: expected NAME=PATH")
        if name not in programs.NAMES:
            raise UsageError(f"--program: unknown program {name!r}. {suggest(name, programs.NAMES)}")
        found[name] = programs.find(name, {name: Path(path).expanduser()})
    return found


def positive(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"{option} {value:g}: expected a number above 0")


def timed(jobs: Sequence[Job], settle: float | None, timeout: float | None = None) -> list[Job]:
    positive("--settle", settle)
    positive("--timeout", timeout)
    return [
        j.model_copy(update={"settle": settle or j.settle, "timeout": timeout or j.timeout}) for j in jobs
    ]
