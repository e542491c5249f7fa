"""The table and the findings, as text."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from tabulate import tabulate

from killpoint import steps
from killpoint.results import Finding, Report, TrialResult

Key = TypeVar("Key", bound=Hashable)

_WIDTH = 100
_WORST_FIRST = ("fail", "inconclusive", "known", "pass", "skipped")
_WORDS = {"fail": "FAIL", "inconclusive": "INCONCLUSIVE", "known": "known failure"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """A subject's names and output must not drive the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def grouped(trials: Iterable[TrialResult], key: Callable[[TrialResult], Key]) -> dict[Key, list[TrialResult]]:
    groups: dict[Key, list[TrialResult]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


def tally(trials: Sequence[TrialResult]) -> str:
    counts = Counter(trial.outcome for trial in trials)
    return ", ".join(f"{counts[o]} {_WORDS.get(o, o)}" for o in _WORST_FIRST if counts[o])


def who(subject: str, job: str) -> str:
    return subject if job in ("", subject) else f"{subject} {job}"


def figures(trials: Sequence[TrialResult]) -> str:
    def values(name: str, among: Iterable[TrialResult] = trials) -> list[float]:
        return [trial.figures[name] for trial in among if name in trial.figures]

    parts = []
    if released := values("release_seconds"):
        parts.append(f"released in {max(released):.1f} s at most")
    if held := values("held_seconds"):
        parts.append(f"still held after {max(held):.0f} s")
    by_age = grouped((t for t in trials if "gangs" in t.figures), lambda t: bool(t.figures["tied"]))
    rates = [
        f"{sum(values('lost', group)):.0f}/{sum(values('gangs', group)):.0f} {'tied' if tied else 'spaced'}"
        for tied, group in sorted(by_age.items(), reverse=True)
    ]
    return "; ".join([*parts, *(["gangs lost: " + ", ".join(rates)] if rates else [])])


def _table(report: Report) -> str:
    suites = list(dict.fromkeys(trial.suite for trial in report.trials))
    groups = grouped(report.trials, lambda t: (t.suite, who(t.subject, t.job), t.scheduler))
    rows = [[*key, tally(trials), figures(trials)] for key, trials in groups.items()]
    rows.sort(key=lambda row: suites.index(row[0]))
    headers = ["suite", "job", "scheduler", "trials", "measured" if any(row[-1] for row in rows) else ""]
    return tabulate(rows, headers, disable_numparse=True)


def _wrapped(text: str) -> str:
    first, *rest = text.split("\n")
    filled = textwrap.fill(
        first,
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    return "\n".join([filled, *rest])


def _finding(finding: Finding, folder: Path, *, name_job: bool) -> str:
    violation = finding.violation
    lines = [
        f"{'KNOWN' if violation.known else 'FAIL'} {violation.check}: {steps.shown(violation.alias)} "
        f"{violation.summary}   ({len(finding.trials)} of {finding.out_of} trials)",
        _wrapped(violation.message),
    ]
    if name_job:
        lines.append(f"  job: {who(finding.subject, finding.job)}")
    elif len(finding.trials) <= 8:
        lines.append(_wrapped(f"trials: {', '.join(finding.trials)}"))
    if others := finding.checks[1:]:
        lines.append(f"  also fails: {', '.join(others)}")
    if violation.known:
        lines.append(_wrapped(f"known: {violation.known}"))
    lines.append("  replay: " + shlex.join(["killpoint", "replay", str(folder), finding.trials[0]]))
    return "\n".join(lines)


def _unanswered(trials: Sequence[TrialResult]) -> str:
    first = trials[0]
    more = f" and {len(trials) - 1} more" if len(trials) > 1 else ""
    lines = [f"{first.verdict.upper()} {first.id}{more}", _wrapped(first.reason)]
    if first.output:
        lines += ["  its output ends:", *(f"  | {line[:300]}" for line in first.output.splitlines())]
    return "\n".join(lines)


def render(report: Report, folder: Path) -> str:
    name_job = len({(trial.subject, trial.job) for trial in report.trials}) > 1
    unanswered = grouped((t for t in report.trials if t.reason), lambda t: (t.verdict, t.reason))
    versions = ", ".join(f"{name} {version}" for name, version in report.environment.components.items())
    ending = "" if report.complete else " before the run was cut short"
    blocks = [
        _table(report),
        *(_finding(finding, folder, name_job=name_job) for finding in report.findings),
        *map(_unanswered, unanswered.values()),
        f"{tally(report.trials)}{ending}, on the {report.environment.cluster} cluster ({versions})\n"
        f"report: {folder / 'report.json'}",
    ]
    return printable("\n\n".join(blocks))
