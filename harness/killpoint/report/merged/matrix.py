"""Runs, sorted into rows of versions and columns of suites."""

from collections import Counter
from collections.abc import Sequence

from killpoint.base.errors import ExitStatus
from killpoint.report import text
from killpoint.report.merged import cells, upgrades
from killpoint.report.merged.cells import Entry
from killpoint.report.merged.inputs import Input
from killpoint.report.merged.model import Compatibility, Row, Source


def _setup(entry: Entry) -> tuple[tuple[str, str], ...]:
    trial, environment = entry.trial, entry.run.report.environment
    versions = [environment.components.get(name, "") for name in trial.scheduler.split("+")]
    return (
        ("subject", trial.subject),
        ("subject_version", trial.subject_version),
        ("scheduler", trial.scheduler),
        ("scheduler_version", "+".join(version or "?" for version in versions) if any(versions) else ""),
        ("kubernetes", environment.components.get("kubernetes", "")),
        ("cluster", environment.cluster),
    )


def _order(row: Row) -> tuple[object, ...]:
    return (
        *(row.subject, upgrades.version_order(row.subject_version)),
        *(row.scheduler != "default", row.scheduler, upgrades.version_order(row.scheduler_version)),
        *(upgrades.version_order(row.kubernetes), row.cluster),
    )


def _source(run: Input) -> Source:
    report = run.report
    return Source(
        number=run.number,
        folder=run.evidence,
        subjects=text.subjects(report),
        environment=report.environment,
        started=report.started,
        command=report.command,
        shard=report.shard,
        trials=dict(Counter(trial.outcome for trial in report.trials)),
        gaps=run.gaps,
        fixed=report.fixed,
    )


def merge(runs: Sequence[Input]) -> Compatibility:
    entries = [Entry(run, trial) for run in runs for trial in run.report.trials]
    suites = list(dict.fromkeys(entry.trial.suite for entry in entries))
    sides = []
    for setup, group in text.grouped(entries, _setup).items():
        by_suite = text.grouped(group, lambda entry: entry.trial.suite)
        row = Row(**dict(setup), cells={suite: cells.cell(by_suite.get(suite, [])) for suite in suites})
        sides.append(upgrades.Side(row, by_suite))
    sides.sort(key=lambda side: _order(side.row))
    return Compatibility(
        suites=suites,
        rows=[side.row for side in sides],
        comparisons=upgrades.comparisons(sides),
        runs=list(map(_source, runs)),
    )


def status(runs: Sequence[Input], *, strict: bool) -> ExitStatus:
    """That of one run with all their trials and all their gaps."""
    whole = {
        "complete": True,
        "errors": [gap for run in runs for gap in run.gaps],
        "trials": [trial for run in runs for trial in run.report.trials],
    }
    return runs[0].report.model_copy(update=whole).status(strict=strict)
