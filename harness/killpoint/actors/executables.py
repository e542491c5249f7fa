"""Finding the program that a job's command names."""

import os
import shutil
from pathlib import Path

from killpoint.base.errors import UsageError
from killpoint.base.paths import scripts_folder
from killpoint.model.job import Job


def find(program: str, job: Job) -> str:
    if os.sep in program:
        path = job.folder / program
        if not path.is_file():
            raise UsageError(f"cannot run {program}: there is no file {path}")
        if not os.access(path, os.X_OK):
            raise UsageError(f"cannot run {program}: it is not executable (chmod +x {path})")
        return str(path)
    # Beside this Python too, so that a virtual environment works without being activated.
    search = os.pathsep.join([job.env.get("PATH", os.environ.get("PATH", "")), scripts_folder()])
    if found := shutil.which(program, path=search):
        return str(Path(found).absolute())
    hint = " Give the program and each argument as a word of its own." if " " in program else ""
    raise UsageError(f"cannot run {program!r}: no such command on PATH.{hint}")
