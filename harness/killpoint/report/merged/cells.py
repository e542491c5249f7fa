"""From the trials of one suite on one set of versions to a cell."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from killpoint.report import grid, page, text
from killpoint.report.merged.inputs import Input
from killpoint.report.merged.model import Cause, Cell, State
from killpoint.results import findings
from killpoint.results.models import TrialResult


class Entry(NamedTuple):
    run: Input
    trial: TrialResult


def _link(run: Input, trial: TrialResult, prefix: str = "") -> str:
    return f"{run.evidence}/report.html#{prefix}{page.anchors(run.report)[trial.id]}"


def causes(entries: Sequence[Entry]) -> list[Cause]:
    # Ids are unique only within a run.
    numbered = [entry.trial.model_copy(update={"id": str(place)}) for place, entry in enumerate(entries)]
    found = []
    for finding in findings.group(numbered):
        (run, trial), violation = entries[int(finding.trials[0])], finding.violation
        found.append(
            Cause(
                job=finding.job,
                checks=finding.checks,
                alias=violation.alias,
                cause=violation.cause,
                title=text.title(violation),
                message=violation.message,
                known=violation.known,
                trials=len(finding.trials),
                out_of=finding.out_of,
                evidence=_link(run, trial),
                replay=text.replay(Path(run.evidence), trial.id),
            )
        )
    return found


def _state(counts: Counter[str], has_gaps: bool) -> State:
    if counts["fail"]:
        return "fail"
    if counts["skipped"] == counts.total():
        return "not run"
    if has_gaps or counts["skipped"] or counts["inconclusive"]:
        return "partial"
    return "known failure" if counts["known"] else "pass"


def cell(entries: Sequence[Entry]) -> Cell:
    if not entries:
        return Cell(state="not run")
    runs = list(dict.fromkeys(entry.run for entry in entries))
    trials = [entry.trial for entry in entries]
    counts = Counter(trial.outcome for trial in trials)
    gaps = [gap for run in runs for gap in run.gaps]
    if all(run.is_replay for run in runs):
        gaps.append("a replay is one trial, and no sweep")
    reasons = [
        f"{len(group)} {group[0].verdict}: {group[0].reason}".removesuffix(": ")
        for group in text.unanswered(trials)
    ]
    run, worst = min(
        entries, key=lambda e: (e.trial.outcome == "pass", text.WORST_FIRST.index(e.trial.outcome))
    )
    first = next(trial for trial in run.report.trials if grid.sweep(trial) == grid.sweep(worst))
    return Cell(
        state=_state(counts, bool(gaps)),
        trials=dict(counts),
        reasons=list(dict.fromkeys([*gaps, *reasons])),
        findings=causes(entries),
        runs=[each.number for each in runs],
        evidence=_link(run, first, "sweep-of-"),
    )
