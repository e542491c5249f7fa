"""From the findings of a stored run, the entries that accept them and nothing else."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from killpoint.base.errors import UsageError
from killpoint.base.paths import fixture
from killpoint.checks import CHECKS
from killpoint.checks.base import Violation
from killpoint.model import naming
from killpoint.results import known, known_file, matching
from killpoint.results.known import Known
from killpoint.results.models import Report, TrialResult
from killpoint.results.store import Store

_OWNERS, _COLLECTION = "owner-references", "garbage-collection"


@dataclass(frozen=True)
class Outcome:
    added: list[Known]
    dropped: list[Known]
    left: int  # findings that were not picked
    unanswered: int  # inconclusive trials, which no entry can accept


@dataclass
class _Open:
    """A finding that no entry accepts."""

    pattern: str
    seen: list[tuple[TrialResult, Violation]] = field(default_factory=list)
    count: int = 1

    def words(self) -> set[str]:
        """What `--only` can name it by."""
        found = {self.pattern, naming.shown(self.pattern)}
        for trial, v in self.seen:
            found |= {v.alias, naming.shown(v.alias), v.kind, v.name, v.cause, v.check}
            found |= {trial.subject, trial.job, trial.id}
        return {word.lower() for word in found}

    def entry(self, reason: str) -> Known:
        trial, violation = self.seen[0]
        fields = {"reason": reason, "subject": trial.subject, "job": trial.job, "cause": violation.cause}
        if trial.scheduler != "default":
            fields["scheduler"] = trial.scheduler
        if not all(trial.faults for trial, _ in self.seen):
            kinds = []
        else:  # one that shows it is enough, and a kill is what most runs have
            chains = ([fault.kind for fault in trial.faults] for trial, _ in self.seen)
            kinds = min(chains, key=lambda chain: (len(chain), chain != ["kill-after"], chain))
        return Known.model_validate(fields | {"alias": self.pattern, "count": self.count, "found-by": kinds})


def accept(folder: Path, path: Path, reason: str | None, only: Sequence[str], *, prune: bool) -> Outcome:
    store = Store(folder)
    report = store.report()
    if prune and not report.is_whole:
        raise UsageError(f"--prune needs a whole run, and {folder} was cut short or is one shard")
    with known_file.locked(path):
        entries = known.load(path) if path.exists() else []
        found = _open(store, report, known.load(fixture("known-upstream.yaml")) + entries)
        picked = [finding for finding in found if finding.words() >= {word.lower() for word in only}]
        if only and not picked:
            choices = ", ".join(dict.fromkeys(finding.pattern for finding in found)) or "none"
            raise UsageError(f"--only {' '.join(only)}: no such finding. Those not yet accepted: {choices}")
        added = [_narrowed(finding, reason, report) for finding in picked] if reason else []
        drop = [
            index for index, entry in enumerate(entries) if prune and known.is_fixed(entry, report.trials)
        ]
        if added or drop or not path.exists():
            known_file.update(path, added, drop)
    unanswered = sum(trial.verdict == "inconclusive" for trial in report.trials)
    return Outcome(added, [entries[index] for index in drop], len(found) - len(added), unanswered)


def _open(store: Store, report: Report, entries: Sequence[Known]) -> list[_Open]:
    """Marks the report's violations by these entries, and groups the rest."""
    names: dict[tuple[str, str, str], list[str]] = defaultdict(list)  # by subject, job and alias
    read: set[str] = set()  # suites can share a history
    failed: list[tuple[TrialResult, matching.Twins]] = []
    for trial in (trial for trial in report.trials if trial.history):
        history = store.history(trial.history)
        with store.reading(trial.history):
            known.mark(entries, history, trial.violations)
            seen = matching.Twins(history, trial.violations)
        for alias, name in matching.names(history) if trial.history not in read else ():
            names[trial.subject, trial.job, alias].append(name)
        read.add(trial.history)
        if trial.violations:
            failed.append((trial, seen))

    found: dict[tuple[str, ...], _Open] = {}
    for trial, seen in failed:
        for violation in (violation for violation in trial.violations if not violation.known):
            twin = seen.of(violation)
            pattern = matching.pattern(twin, names[trial.subject, trial.job, twin.alias])
            if not twin.fits(pattern):  # by chance it had the clean trial's name
                pattern = twin.name
            key = (trial.subject, trial.job, trial.scheduler, violation.cause, pattern)
            finding = found.setdefault(key, _Open(pattern))
            finding.seen.append((trial, violation))
            finding.count = max(finding.count, seen.rank(violation, pattern) or 1)
    return list(found.values())


def _narrowed(finding: _Open, reason: str, report: Report) -> Known:
    """A leak fails both ownership checks, so its entry names neither. A mere lack of an owner is less."""
    entry = finding.entry(reason)
    check, *more = dict.fromkeys(violation.check for _, violation in finding.seen)
    collected = any(_COLLECTION in t.examined for t in report.trials if t.job == entry.job)
    if not more and check in CHECKS and check != _COLLECTION and (collected or check != _OWNERS):
        entry.check = check
    return entry
