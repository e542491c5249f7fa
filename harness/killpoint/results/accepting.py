"""From the findings of a stored run, the entries that accept them and nothing else."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from killpoint.base.errors import UsageError
from killpoint.base.paths import fixture
from killpoint.checks import CHECKS, garbage_collection
from killpoint.checks.base import Violation
from killpoint.model import naming
from killpoint.results import findings, fixed, known, known_file, matching, verdicts
from killpoint.results.known import Known
from killpoint.results.models import Report, TrialResult
from killpoint.results.store import Store

# In an error: what is quoted or ends a clause, and words that may be names, paths, numbers or times.
_NOT_PROSE = re.compile(r""""[^"]*"|'[^']*'|\S*(?:[\d/_=-]|\.\w)\S*|[:;,.\n]""")


@dataclass(frozen=True)
class Outcome:
    added: list[Known]
    dropped: list[Known]
    left: int  # findings that still fail
    unanswered: int  # inconclusive trials, which no entry can accept


class _Bug(NamedTuple):
    """What the violations of one entry share."""

    subject: str
    job: str
    scheduler: str
    cause: str
    alias: str
    says: str


class _Open(NamedTuple):
    """A violation that no entry accepts."""

    bug: _Bug
    trial: TrialResult
    violation: Violation
    rank: int

    @property
    def specs(self) -> tuple[str, ...]:
        return tuple(fault.spec for fault in self.trial.faults)

    def words(self) -> set[str]:
        """What `--only` can name it by."""
        v, aliases = self.violation, (self.bug.alias, self.violation.alias)
        found = {*aliases, *map(naming.shown, aliases), v.kind, v.name, v.cause, v.check}
        return {word.lower() for word in (*found, self.trial.subject, self.trial.job, self.trial.id)}


def accept(folder: Path, path: Path, reason: str | None, only: Sequence[str], *, prune: bool) -> Outcome:
    store = Store(folder)
    report = store.report()
    if prune and not report.is_whole:
        raise UsageError(f"--prune needs a whole run, and {folder} was cut short or is one shard")
    with known_file.locked(path):
        entries = known.load(path) if path.exists() else []
        found = _open(store, report, known.load(fixture("known-upstream.yaml")) + entries)
        picked = _picked(found, only) if only else found
        added = _entries(picked, reason) if reason else []
        dropped = fixed.among(entries, report.trials, store.history) if prune else []
        if added or dropped or not path.exists():
            known_file.update(path, added, [at for at, entry in enumerate(entries) if entry in dropped])
    for each in picked if reason else ():
        each.violation.known = reason
    left = sum(not finding.violation.known for finding in findings.group(report.trials))
    return Outcome(added, dropped, left, sum(trial.verdict == "inconclusive" for trial in report.trials))


def _open(store: Store, report: Report, entries: Sequence[Known]) -> list[_Open]:
    """Judges the report's trials again, as the gate will, and returns what these entries leave."""
    names: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)  # by job and alias, then history
    found = []
    for trial in (trial for trial in report.trials if trial.history):
        history = store.history(trial.history)
        with store.reading(trial.history):
            if trial.examined and trial.examined.keys() <= CHECKS.keys():
                again = verdicts.judge(history, list(trial.examined), entries, id=trial.id, suite=trial.suite)
                trial.violations = again.violations
            else:  # it has a user's own check, which is not loaded
                known.mark(entries, history, trial.violations)
            for request in history.made().values():
                name = naming.plain(request.kind, request.name, history.namespace)
                names[trial.subject, trial.job, request.alias][trial.history] = name
            for v in (violation for violation in trial.violations if not violation.known):
                named = matching.named(history, v)
                ranks = {
                    alias: known.rank(_exact(v.cause, alias), v, history, trial.violations)
                    for alias in (named.pattern, named.name)
                }
                found.append((trial, v, named, ranks))

    result = []
    for trial, v, named, ranks in found:
        # A history of schema 1 has `*` for whatever looks random, though every trial has the one name.
        had = list(names[trial.subject, trial.job, v.alias].values())
        alias = named.name if len(had) > 1 and set(had) == {named.name} else named.pattern
        bug = _Bug(trial.subject, trial.job, trial.scheduler, v.cause, alias, _says(v))
        result.append(_Open(bug, trial, v, ranks[alias]))
    return result


def _exact(cause: str, alias: str) -> Known:
    return Known.model_construct(reason="", cause=cause, alias=alias, faults=[known.CLEAN])


def _says(violation: Violation) -> str:
    """For the causes that many bugs of one object share, the words that tell those apart."""
    if violation.cause == "rerun-failed":
        return max(map(str.strip, _NOT_PROSE.split(violation.error)), key=len)
    field = re.match(r"Its (field \S+)", violation.message)
    return field[1] if field and violation.cause == "other-contents" else ""


def _picked(found: Sequence[_Open], only: Sequence[str]) -> list[_Open]:
    """The bugs that these words name, and their effects, under the faults that make them effects."""
    words: dict[_Bug, set[str]] = defaultdict(set)
    for each in found:
        words[each.bug] |= each.words()
    leads = [each for each in found if words[each.bug] >= {word.lower() for word in only}]
    if not leads:
        choices = ", ".join(dict.fromkeys(bug.alias for bug in words)) or "none"
        raise UsageError(f"--only {' '.join(only)}: no such finding. Those not yet accepted: {choices}")
    causes = {(lead.trial.id, findings.reference(lead.violation)) for lead in leads}
    effects = [each for each in found if (each.trial.id, each.violation.follows) in causes]
    wanted = {(each.bug, each.specs) for each in (*leads, *effects)}
    return [each for each in found if (each.bug, each.specs) in wanted]


def _entries(picked: Sequence[_Open], reason: str) -> list[Known]:
    """One for each bug, with the fewest faults that show it. One more for a scenario that needs fewer."""
    seen: dict[_Bug, list[_Open]] = defaultdict(list)
    for each in picked:
        seen[each.bug].append(each)
    entries = []
    for bug, group in seen.items():
        chains: dict[str, list[tuple[str, ...]]] = defaultdict(list)  # by scenario
        for each in sorted(group, key=lambda e: (e.trial.scenario not in known.PLAIN_LIVES, len(e.specs))):
            scenario = each.trial.scenario
            holding = (chain for s in chains if s in (scenario, *known.PLAIN_LIVES) for chain in chains[s])
            if not any(set(chain) <= set(each.specs) for chain in holding):
                chains[scenario].append(each.specs)
        for scenario, found in chains.items():
            fields = bug._asdict() | {
                "reason": reason,
                "scheduler": "" if bug.scheduler == "default" else bug.scheduler,
                "check": _check(group),
                "count": max(each.rank for each in group),
                "scenario": "" if scenario == known.LIFECYCLE else scenario,
                "faults": sorted("+".join(chain) or known.CLEAN for chain in found),
            }
            entries.append(Known.model_validate({key: value for key, value in fields.items() if value}))
    return entries


def _check(group: Sequence[_Open]) -> str:
    """A leak fails both ownership checks, so its entry names neither. A mere lack of an owner is less."""
    check, *more = dict.fromkeys(each.violation.check for each in group)
    return "" if more or check not in CHECKS or check == garbage_collection.CHECK.name else check
