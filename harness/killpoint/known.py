"""Known failures: findings that are accepted, each with its reason."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from killpoint import documents
from killpoint.checks import CHECKS
from killpoint.checks.base import Violation
from killpoint.subject import Job


class Known(BaseModel):
    """It matches a violation that agrees with every key it has."""

    model_config = ConfigDict(extra="forbid")

    reason: str = Field(min_length=1)
    subject: str | None = None
    version: str | None = None
    job: str | None = None
    check: str | None = None
    cause: str | None = None
    alias: str | None = None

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

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.check or self.cause):
            raise ValueError("an entry needs a `check` or a `cause`, or it would accept every finding")
        return self

    def matches(self, job: Job, violation: Violation) -> bool:
        actual = {"subject": job.subject, "version": job.version, "job": job.name} | dict(violation)
        return all(actual[key] == value for key, value in self if key != "reason" and value is not None)


class _File(documents.Entry, BaseModel):
    model_config = ConfigDict(extra="forbid")

    known: list[Known] = []


def load(path: Path) -> list[Known]:
    return documents.load(path, _File).known


def reason(entries: Sequence[Known], job: Job, violation: Violation) -> str | None:
    return next((entry.reason for entry in entries if entry.matches(job, violation)), None)
