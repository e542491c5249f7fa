"""Whether all the parts of a split run are there, and whole."""

import re
from collections.abc import Sequence
from pathlib import Path

from killpoint.report import text
from killpoint.results.models import Report

# Options in which the parts of one run differ.
_OWN = re.compile(r"--(?:killpoint-)?(?:shard|out|port|jobs)(=.*)?", re.DOTALL)
_WORKER = re.compile(r"gw\d+")


def _task(command: Sequence[str]) -> list[str]:
    kept: list[str] = []
    words = iter(command[1:])
    for word in words:
        if word == "--":
            return [*kept, word, *words]
        if not (own := _OWN.fullmatch(word)):
            kept.append(word)
        elif not own[1]:
            next(words, None)
    return kept


def _versions(report: Report) -> dict[tuple[str, str], set[str]]:
    found = {("component", name): {version} for name, version in report.environment.components.items()}
    for trial in report.trials:
        if trial.verdict != "skipped":
            found.setdefault(("subject", trial.subject), set()).add(trial.subject_version)
    return found


def _belong_together(one: Report, other: Report) -> bool:
    """A part names only the subjects and schedulers that it ran, so it is enough that none disagrees."""
    ours, theirs = _versions(one), _versions(other)
    return (
        (one.shard and one.shard.count) == (other.shard and other.shard.count)
        and one.environment.cluster == other.environment.cluster
        and _task(one.command) == _task(other.command)
        and all(ours[key] & theirs[key] for key in ours.keys() & theirs.keys())
    )


def gaps(folder: Path, report: Report, every: Sequence[tuple[Path, Report]]) -> list[str]:
    """Any suite may have had trials in a part that is missing, so a gap touches all of the run's cells."""
    found = []
    if report.shard:
        count = report.shard.count
        parts = [(r.shard.index, r) for _, r in every if r.shard and _belong_together(report, r)]
        if missing := sorted(set(range(1, count + 1)) - {index for index, _ in parts}):
            which = text.clip(", ".join(map(str, missing)), 80)
            found.append(
                f"shards {which} of {count} are missing"
                if missing[1:]
                else f"shard {which} of {count} is missing"
            )
        found += [
            f"shard {index} of {count} gives no full answer"
            for index, part in parts
            if part is not report and text.run_problems(part)
        ]
    if _WORKER.fullmatch(folder.name):
        found += [
            f"the worker {other.name} gives no full answer"
            for other, part in every
            if other.parent == folder.parent and _WORKER.fullmatch(other.name)
            if part is not report and (part.errors or not part.complete)
        ]
    return list(dict.fromkeys(found))
