"""Finding and reading the runs to merge."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from killpoint.base.errors import UsageError
from killpoint.report import text
from killpoint.report.merged import shards
from killpoint.report.merged.model import EVIDENCE
from killpoint.results import findings
from killpoint.results.models import Report
from killpoint.results.store import Store


@dataclass(eq=False)
class Input:
    folder: Path
    report: Report
    evidence: str  # the folder of its copy, below the merged report's
    number: int = 0
    gaps: list[str] = field(default_factory=list)

    @property
    def is_replay(self) -> bool:
        return self.report.command[1:2] == ["replay"]


def _unreadable(error: OSError) -> NoReturn:
    raise UsageError(text.line(f"cannot read {error.filename}: {error.strerror}")) from error


def _run_folders(top: Path, copies: Path) -> Iterator[Path]:
    seen = set()
    for name, folders, files in os.walk(top, onerror=_unreadable, followlinks=True):
        folder, real = Path(name), Path(name).resolve()
        if real in seen or real == copies:
            folders.clear()
            continue
        seen.add(real)
        if "report.json" in files:
            yield folder
        elif "histories" in folders:  # passing over it would hide whatever it found
            raise UsageError(text.line(f"{folder / 'report.json'} is missing, though the run has histories"))
        folders[:] = sorted(each for each in folders if each != "histories" and not each.startswith("."))


def _read(folder: Path) -> Input:
    try:
        report = Store(folder).report()
    except UsageError as error:
        raise UsageError(text.line(str(error))) from error
    if twice := [id for id, same in text.grouped(report.trials, lambda t: t.id).items() if same[1:]]:
        raise UsageError(text.line(f"{folder / 'report.json'} is damaged: two trials have the id {twice[0]}"))
    report.findings = findings.group(report.trials)
    digest = hashlib.sha256(json.dumps(report.model_dump(), sort_keys=True).encode()).hexdigest()[:12]
    subject = re.sub(r"[^a-z0-9]+", "-", text.subjects(report).lower())[:40].strip("-")
    return Input(folder, report, f"{EVIDENCE}/{subject or 'run'}-{digest}")


def load(folders: Sequence[Path], out: Path) -> list[Input]:
    """Each run once, however many paths and copies lead to it."""
    home = Path(os.path.realpath(out))
    found: dict[str, Input] = {}
    for given in folders:
        top = given.parent if given.name == "report.json" and given.is_file() else given
        if (real := Path(os.path.realpath(top))) == home or real.is_relative_to(home / EVIDENCE):
            raise UsageError(
                text.line(f"--out {out} would write over the input {given}. Name another folder.")
            )
        if not (run_folders := list(_run_folders(top, home / EVIDENCE))):
            raise UsageError(text.line(f"{given} holds no run: there is no report.json in it or below it"))
        for run in map(_read, run_folders):
            if run.evidence not in found or not (found[run.evidence].folder / "histories").is_dir():
                found[run.evidence] = run
    runs = list(found.values())
    every = [(run.folder, run.report) for run in runs]
    for number, run in enumerate(runs, 1):
        run.number = number
        run.gaps = text.run_problems(run.report) + shards.gaps(run.folder, run.report, every)
    return runs
