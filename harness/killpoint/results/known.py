"""Known failures: violations that are accepted, each with its reason.

Schema 2 adds `faults`, `scenario` and `says`. An entry with no `faults` is one of schema 1, in either file.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from killpoint.base import documents
from killpoint.checks import CHECKS, garbage_collection
from killpoint.checks.base import Violation
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.model.job import Words, split
from killpoint.results import findings, matching

SCHEMA = 2
NO_ANSWER = "no full answer: "  # begins a note of a trial that failed, and would otherwise be inconclusive
CLEAN = "none"  # in `faults`
LIFECYCLE = "lifecycle"
PLAIN_LIVES = (LIFECYCLE, "rerun")  # what these scenarios show, the others can show too

_SINCE_SCHEMA_2 = ("rerun-failed", "extra-object", "other-contents")


def has_faults(chain: Sequence[str], specs: Sequence[str]) -> bool:
    """Whether a trial's faults include these. A kind with no value stands for any value."""

    def same(spec: str) -> str:
        return spec.replace("kill-before", "kill-after")  # a kill before one write is a kill after another

    played = {same(name) for spec in specs for name in (spec, spec.partition("=")[0])}
    return played.issuperset(map(same, chain))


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
    says: str | None = Field(default=None, min_length=1)  # part of the message, or of the subject's error
    scenario: str | None = None
    faults: Words = Field(default=[], min_length=1)  # each as `--faults` spells it, with no step
    found_by: Words = Field(default=[], alias="found-by")  # schema 1: it takes a fault, and these show it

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

    @field_validator("faults")
    @classmethod
    def _has_no_step(cls, specs: list[str]) -> list[str]:
        if any(re.search(r"@[^}]*$", spec) for spec in specs):
            raise ValueError("an entry names no step, since a new write moves them. Leave out the @")
        return specs

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.check or self.cause):
            raise ValueError("an entry needs a `check` or a `cause`, or it would accept every finding")
        if "count" in self.model_fields_set and not self.alias:
            raise documents.Mistake("it counts the objects that fit an `alias`, and there is none", "count")
        if self.faults and self.found_by:
            raise documents.Mistake("`faults` takes its place, so leave one of them out", "found-by")
        return self

    @property
    def chains(self) -> list[list[str]]:
        return [[] if chain == CLEAN else split(chain, "+") for chain in self.faults]

    def covers(self, subject: str, version: str, job: str, scheduler: str) -> bool:
        mine = (self.subject, self.version, self.job, self.scheduler)
        return all(a in (None, b) for a, b in zip(mine, (subject, version, job, scheduler), strict=True))

    def holds_in(self, history: History) -> bool:
        job, specs = history.job, [fault.spec for fault in history.faults]
        schedulers = (job.scheduler, *map("@".join, history.schedulers.items()))
        return (
            any(self.covers(job.subject, job.version, job.name, name) for name in schedulers)
            and self.scenario in (None, history.scenario, *PLAIN_LIVES)
            and (not self.faults or any(has_faults(chain, specs) for chain in self.chains))
            and (not self.found_by or bool(specs))
        )

    def explains(self, violation: Violation) -> bool:
        checks = [None, violation.check]
        if violation.check == "quota" and violation.cause in garbage_collection.CHECK.causes:
            checks.append(garbage_collection.CHECK.name)  # the quota that a leak holds is part of the leak
        said = f"{violation.message} {violation.error}"
        is_said = not self.says or re.search(re.escape(self.says) + r"(?!\.?\w)", said)
        return self.check in checks and self.cause in (None, violation.cause) and bool(is_said)

    def fits(self, named: matching.Named) -> bool:
        return not self.alias or named.fits(self.alias, guess=not self.faults)

    def __str__(self) -> str:
        what = " ".join(filter(None, [self.check, self.cause, self.alias]))
        who = " ".join(dict.fromkeys(filter(None, [self.subject, self.version, self.job])))
        return f"{what}{f' of {who}' if who else ''} ({' '.join(self.reason.split())})"


class _File(documents.Entry, BaseModel):
    model_config = ConfigDict(extra="forbid")
    newest_schema: ClassVar[int] = SCHEMA

    known: list[Known] = []


def load(path: Path, text: str | None = None) -> list[Known]:
    return documents.load(path, _File, text).known


def mark(entries: Sequence[Known], history: History, violations: Sequence[Violation]) -> None:
    """Give each violation of a trial the reason of the first entry that accepts it, or none."""
    entries = [entry for entry in entries if entry.holds_in(history)]
    by_old_entries = []
    for violation in violations:
        alike = [entry for entry in entries if entry.explains(violation)]
        accepting = [e for e in alike if 0 < rank(e, violation, history, violations, alike) <= e.count]
        violation.known = accepting[0].reason if accepting else None
        if any(not entry.faults for entry in accepting):
            by_old_entries.append(violation)

    # An entry of schema 1 could not name these causes, so it takes those that are the same bug.
    for accepted in by_old_entries:
        for new in (v for v in violations if v.cause in _SINCE_SCHEMA_2 and not v.known):
            effects = [v for v in violations if v.follows == findings.reference(new)]
            is_same_bug = (
                accepted in effects
                or new.follows == findings.reference(accepted)
                or naming.base(new.alias) == naming.base(accepted.alias)
            )
            if is_same_bug and all(v.known or v.cause in _SINCE_SCHEMA_2 for v in effects):
                new.known = accepted.known
                by_old_entries.append(new)


def rank(
    entry: Known,
    violation: Violation,
    history: History,
    violations: Sequence[Violation],
    others: Sequence[Known] = (),
) -> int:
    """Of the objects that fit an entry and share the cause, which one this is: from 1, or 0 for none.

    Those that `others` spell out are left to them.
    """
    if not entry.alias:
        return 1
    if not entry.fits(own := matching.named(history, violation)):
        return 0
    # Two objects that are each ownerless for a while need not leak in the same trial.
    peers = matching.born_ownerless(history) if violation.cause == "no-owner" else []
    peers += [matching.named(history, other) for other in violations if other.cause == violation.cause]
    taken = {other.alias for other in others} - {entry.alias}
    peers = [p for p in peers if p.alias == own.alias or (entry.fits(p) and p.name not in taken)]
    peers.sort(key=lambda peer: peer.pattern != entry.alias)
    return list(dict.fromkeys(peer.alias for peer in peers)).index(own.alias) + 1
