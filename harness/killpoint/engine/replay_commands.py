"""Where a replay gets the command that a run's folder does not hold."""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from killpoint.base import redact
from killpoint.base.errors import UsageError
from killpoint.config import subject_files
from killpoint.model.job import Job


def restore(
    job: Job, specs: list[str], *, command: Sequence[str], confirm: Callable[[str], None] | None
) -> list[str]:
    """Give a stored job its values, in place, and return the trial's faults with theirs."""
    if any(redact.HIDDEN in spec for spec in specs):
        raise UsageError("the trial cannot be replayed: a value in its fault is hidden. Sweep again.")
    job.command = list(command) or job.command
    hidden = any(redact.HIDDEN in word for word in (*job.command, *job.cleanup))
    if hidden or job.env:
        lack = f"the trial cannot be replayed: a value in its {'command' if hidden else '`env`'} is hidden"
        if job.file is None:
            option = f" with {shlex.join(['--faults', '+'.join(specs)])}" if specs else ""
            raise UsageError(f"{lack}, and there is no subject file to read it from. Sweep again{option}.")
        try:
            _restore(job, job.file, command=hidden)
        except UsageError as error:
            raise UsageError(f"{lack}, and cannot be read again from {error}") from error
    if confirm and not command:
        confirm(shlex.join(job.command))
    return specs


def _restore(job: Job, file: Path, *, command: bool) -> None:
    """Give a stored job the values that were left out."""
    same = [
        other for other in subject_files.load(file) if (other.subject, other.name) == (job.subject, job.name)
    ]
    if not same:
        raise UsageError(f"{file}: it no longer has the job {job.name!r} of {job.subject!r}")
    original = next((other for other in same if other.version == job.version), same[0])
    job.env = original.env
    if command:
        shape = ".*".join(map(re.escape, "\0".join(job.command).split(redact.HIDDEN)))
        if not re.fullmatch(shape, "\0".join(original.command), re.DOTALL):
            raise UsageError(f"{file}: the command of {job.name!r} has changed since the run")
        job.command, job.cleanup = original.command, original.cleanup
