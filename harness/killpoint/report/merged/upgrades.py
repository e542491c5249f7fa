"""What changed between two versions, other things equal."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from killpoint.report import text
from killpoint.report.merged.cells import Entry
from killpoint.report.merged.model import Axis, Cause, Comparison, Difference, Presence, Row, Setup
from killpoint.results.models import TrialResult

_FIELDS = {"subject": "subject_version", "scheduler": "scheduler_version", "kubernetes": "kubernetes"}
_ORDER = ("new", "gone", "not compared", "in both")


class Side(NamedTuple):
    row: Row
    entries: dict[str, list[Entry]]  # by suite


def version_order(version: str) -> tuple[list[int], bool, list[str]]:
    """1.9 comes before 1.10, and 4.0.0-rc1 before 4.0.0, which comes before 4.0.0+patched."""
    release = re.match(r"v?(\d{1,18}(?:\.\d{1,18})*)", version)
    numbers = [int(part) for part in release[1].split(".")] if release else []
    rest = version[release.end() :] if release else version
    return (
        numbers,
        rest[:1] in ("", "+"),
        [p.zfill(20) if p.isdigit() else p for p in re.split(r"(\d+)", rest)],
    )


def _probe(trial: TrialResult) -> tuple[str, ...]:
    """What was tried, apart from the step: another version has other steps."""
    return trial.job, trial.scenario, *(fault.spec for fault in trial.faults)


def _looked_for(finding: Cause, seen_in: Sequence[Entry], entries: Sequence[Entry]) -> bool:
    """Whether all that showed a finding in one version was tried in the other, and gave an answer."""
    if any(entry.run.gaps for entry in entries):
        return False
    wanted = {
        (_probe(trial), violation.check)
        for _, trial in seen_in
        for violation in trial.violations
        if (trial.job, violation.alias, violation.cause) == (finding.job, finding.alias, finding.cause)
    }
    tried = {(_probe(t), check) for run, t in entries if not run.is_replay for check in t.examined}
    unanswered = {_probe(t) for _, t in entries if t.verdict in ("inconclusive", "skipped")}
    return wanted <= tried and unanswered.isdisjoint(probe for probe, _ in wanted)


def _differences(suite: str, old: Side, new: Side) -> Iterator[Difference]:
    # Reversed, so that a cause that is accepted in one run and not in another counts as not accepted.
    olds, news = (
        {(f.job, f.alias, f.cause): f for f in reversed(side.row.cells[suite].findings)}
        for side in (old, new)
    )
    for key, finding in (olds | news).items():
        presence: list[Presence] = []
        for found, side, other in ((olds, old, new), (news, new, old)):
            if key in found:
                presence.append("known failure" if found[key].known else "fail")
            elif _looked_for(finding, other.entries[suite], side.entries.get(suite, [])):
                presence.append("absent")
            else:
                presence.append("not looked for")
        before, after = presence
        difference = Difference(change="in both", suite=suite, before=before, after=after, finding=finding)
        if "not looked for" in presence:
            difference.change = "not compared"
        elif "absent" in presence:
            difference.change = "new" if before == "absent" else "gone"
        yield difference


def _title(axis: Axis, old: Row, new: Row) -> str:
    subject, scheduler, kubernetes, cluster = new.columns()
    parts = {
        "subject": subject,
        "scheduler": f"{scheduler} scheduler",
        "kubernetes": f"Kubernetes {kubernetes}",
    }
    name = {"subject": new.subject, "scheduler": new.scheduler, "kubernetes": "Kubernetes"}[axis]
    others = ", ".join(part for key, part in parts.items() if key != axis)
    return f"{name} {getattr(old, _FIELDS[axis])} → {getattr(new, _FIELDS[axis])} ({others}, {cluster})"


def _compare(axis: Axis, old: Side, new: Side) -> Comparison:
    states = {suite: (cell.state, new.row.cells[suite].state) for suite, cell in old.row.cells.items()}
    found = [difference for suite in states for difference in _differences(suite, old, new)]
    return Comparison(
        axis=axis,
        title=_title(axis, old.row, new.row),
        before=Setup(**old.row.model_dump(exclude={"cells"})),
        after=Setup(**new.row.model_dump(exclude={"cells"})),
        states={suite: pair for suite, pair in states.items() if pair[0] != pair[1]},
        findings=sorted(found, key=lambda difference: _ORDER.index(difference.change)),
    )


def _along(axis: Axis, sides: Sequence[Side]) -> Iterator[Comparison]:
    def version(side: Side) -> str:
        return str(getattr(side.row, _FIELDS[axis]))

    def rest(side: Side) -> tuple[str, ...]:
        varying = {"cells", _FIELDS[axis]}
        if axis == "scheduler" and side.row.subject == side.row.scheduler:  # it is tested on its own
            varying.add("subject_version")
        return tuple(side.row.model_dump(exclude=varying).values())

    for group in text.grouped(filter(version, sides), rest).values():
        for old, new in itertools.pairwise(sorted(group, key=lambda side: version_order(version(side)))):
            if version(old) != version(new):
                yield _compare(axis, old, new)


def comparisons(sides: Sequence[Side]) -> list[Comparison]:
    """Each version against the next."""
    ran = [side for side in sides if any(cell.state != "not run" for cell in side.row.cells.values())]
    return [comparison for axis in get_args(Axis) for comparison in _along(axis, ran)]
