"""The jobs that this user has run, with the values that a run's folder does not hold."""

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

from pydantic import BaseModel

from killpoint.base import paths
from killpoint.model import withholding
from killpoint.model.job import Job

MOST = 1000
_MARK = re.compile(r"<hidden:([0-9a-f]{16})>")


class Record(BaseModel):
    job: Job
    edits: list[str]  # the trial's faults that hold a withheld value


def keep(job: Job, edits: list[str]) -> str:
    """Returns what stands for the job's command in a history. It says nothing of the values."""
    text = json.dumps(Record(job=job, edits=edits).model_dump(), default=str)
    mark = f"<{withholding.digest(text.encode())}>"
    file = _file(mark)
    # With no place for them the run still counts, and a replay asks for the values.
    with contextlib.suppress(OSError):
        if file and not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=file.parent)  # for this user only
            with os.fdopen(descriptor, "w") as stream:
                stream.write(text)
            Path(draft).replace(file)
            for old in sorted(file.parent.iterdir(), key=lambda each: each.stat().st_mtime_ns)[:-MOST]:
                old.unlink()
    return mark


def _file(word: str) -> Path | None:
    mark = _MARK.fullmatch(word)
    return paths.kept("jobs") / f"{mark[1]}.json" if mark else None


def find(stored: Job) -> Record | None:
    """None for somebody else's run."""
    file = _file("".join(stored.command))
    try:
        return Record.model_validate(json.loads(file.read_text())) if file else None
    except (OSError, ValueError):
        return None
