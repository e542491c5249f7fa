"""Known failures: findings that are accepted, each with its reason."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from killpoint.base import documents
from killpoint.checks import CHECKS
from killpoint.checks.base import Violation
from killpoint.model.history import History
from killpoint.model.job import Words
from killpoint.results import matching
from killpoint.results.models import TrialResult

DOUBT = "no full answer: "  # begins a note of a trial that failed, and would otherwise be inconclusive

# The check that has to pass before an entry with only a cause counts as fixed.
_SEEN_BY = {cause: check.name for check in CHECKS.values() for cause in check.causes}


class Known(BaseModel):
    """It matches a violation that agrees with every key it has."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    reason: str = Field(min_length=1)
    subject: str | None = None
    version: str | None = None
    job: str | None = None
    scheduler: str | None = None
    check: str | None = None
    cause: str | None = None
    alias: str | None = None
    count: int = Field(default=1, ge=1)  # of objects that fit the alias
    found_by: Words = Field(default=[], alias="found-by")  # kinds of fault. They play no part in matching

    @field_validator("*", mode="before")
    @classmethod
    def _has_value(cls, value: Any) -> Any:
        if value is None:  # taken as absent, it would accept more than was meant
            raise ValueError("it is empty")
        return value

    @field_validator("check")
    @classmethod
    def _is_check(cls, name: str) -> str:
        if name not in CHECKS:
            raise ValueError(f"unknown check {name!r}. {documents.suggest(name, CHECKS)}")
        return name

    @field_validator("alias")
    @classmethod
    def _is_alias(cls, alias: str) -> str:
        if "/" not in alias:
            raise ValueError("expected a kind and a name, as in PodGroup/spark-*-podgroup")
        return alias

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.check or self.cause):
            raise ValueError("an entry needs a `check` or a `cause`, or it would accept every finding")
        if "count" in self.model_fields_set and not self.alias:
            raise documents.Mistake("it counts the objects that fit an `alias`, and there is none", "count")
        return self

    def covers(self, subject: str, version: str, job: str, scheduler: str) -> bool:
        mine = (self.subject, self.version, self.job, self.scheduler)
        return all(a in (None, b) for a, b in zip(mine, (subject, version, job, scheduler), strict=True))

    def explains(self, violation: Violation) -> bool:
        # The quota that a leak holds is part of the leak.
        also = _SEEN_BY.get(violation.cause) if violation.check == "quota" else None
        return self.check in (None, violation.check, also) and self.cause in (None, violation.cause)

    def __str__(self) -> str:
        what = " ".join(filter(None, [self.check, self.cause, self.alias]))
        who = " ".join(dict.fromkeys(filter(None, [self.subject, self.version, self.job])))
        return f"{what}{f' of {who}' if who else ''} ({' '.join(self.reason.split())})"


class _File(documents.Entry, BaseModel):
    model_config = ConfigDict(extra="forbid")

    known: list[Known] = []


def load(path: Path, text: str | None = None) -> list[Known]:
    return documents.load(path, _File, text).known


def mark(entries: Sequence[Known], history: History, violations: Sequence[Violation]) -> None:
    """Give each violation of a trial the reason of the first entry that accepts it, or none."""
    job = history.job
    schedulers = (job.scheduler, *map("@".join, history.schedulers.items()))
    entries = [e for e in entries if any(e.covers(job.subject, job.version, job.name, s) for s in schedulers)]
    seen = matching.Twins(history, violations) if violations and any(e.alias for e in entries) else None

    def accepts(entry: Known, violation: Violation) -> bool:
        if not (seen and entry.alias):
            return True
        others = {e.alias for e in entries if e.alias and e.alias != entry.alias and e.explains(violation)}
        rank = seen.rank(violation, entry.alias, others)
        return rank is not None and rank <= entry.count

    for violation in violations:
        violation.known = next(
            (e.reason for e in entries if e.explains(violation) and accepts(e, violation)), None
        )


def is_fixed(entry: Known, trials: Sequence[TrialResult]) -> bool:
    """Whether a run looked for an entry, got a full answer, and did not find it."""
    trials = [t for t in trials if entry.covers(t.subject, t.subject_version, t.job, t.scheduler)]
    for violation in (v for trial in trials for v in trial.violations if entry.explains(v)):
        if not entry.alias or (violation.known and matching.resembles(entry.alias, violation)):
            return False
    check = entry.check or _SEEN_BY.get(entry.cause or "")
    judged = [trial for trial in trials if check in trial.examined]
    ran = {(t.subject, t.job) for t in trials if t.verdict != "skipped"}
    kinds = {fault.kind for trial in judged for fault in trial.faults}
    return (
        len(trials) > 1  # or it is a replay
        and any(not trial.faults for trial in judged)
        and kinds >= set(entry.found_by)
        and all((t.subject, t.job) in ran for t in trials if t.job)
        and not any(t.reason or any(note.startswith(DOUBT) for note in t.notes) for t in judged)
    )


def fixed(entries: Sequence[Known], trials: Sequence[TrialResult]) -> list[str]:
    """The entries that no longer occur. `trials` are those of a whole run, judged with these entries."""
    return [str(entry) for entry in entries if is_fixed(entry, trials)]
