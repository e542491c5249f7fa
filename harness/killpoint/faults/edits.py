"""Faults that change the job's objects behind the subject's back, just before a write."""

import json
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from killpoint.faults.base import Fault, Place
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import FaultRecord, History
from killpoint.model.job import Roles

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_ROLES = ("root", *Roles.model_fields)


def role_named(name: str) -> str:
    if name not in _ROLES:
        raise ValueError(f"ROLE is one of {', '.join(_ROLES)}")
    return name


def _roots(history: History) -> list[Object]:
    return [version.object for version in history.versions if history.plays(version.object, "root")]


@dataclass(frozen=True)
class _OnRole(Fault):
    usage = "=ROLE"

    role: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(role_named(argument))

    @property
    def argument(self) -> str:
        return self.role

    def fits(self, place: Place) -> bool:
        return bool(place.cast(self.role))


@dataclass(frozen=True)
class Delete(_OnRole):
    kind = "delete"

    def strike(self, trial: "Trial") -> None:
        trial.delete(self.role)


@dataclass(frozen=True)
class FailPod(_OnRole):
    kind = "fail-pod"

    def strike(self, trial: "Trial") -> None:
        trial.fail(self.role)


@dataclass(frozen=True)
class Edit(_OnRole):
    """A JSON merge patch."""

    kind = "edit"
    usage = "=ROLE:JSON"

    patch: str = "{}"

    @classmethod
    def parse(cls, argument: str) -> Self:
        role, _, patch = argument.partition(":")
        if not isinstance(json.loads(patch), dict):
            raise ValueError('JSON is a merge patch, such as {"spec":{"suspend":true}}')
        return cls(role_named(role), patch)

    @property
    def argument(self) -> str:
        return f"{self.role}:{self.patch}"

    def strike(self, trial: "Trial") -> None:
        trial.edit(self.role, json.loads(self.patch))


@dataclass(frozen=True)
class RemoveLabel(_OnRole):
    """Takes a label off the root. With no key, each label that an operator's workload comes with."""

    kind = "remove-label"
    usage = "[=KEY]"

    key: str = ""
    is_alone: bool = field(default=True, compare=False)  # or its trials' ids need more of the key

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls("root", argument)

    @property
    def argument(self) -> str:
        return self.key

    @property
    def label(self) -> str:
        return super().label + ("" if self.is_alone else f"-{self.key.rpartition('/')[2]}")

    def variants(self, clean: History) -> list[Self]:
        if self.key or not clean.job.is_operator:
            return [self]
        keys = list(objects.labels(_roots(clean)[0])) if clean.roots else []
        return [replace(self, key=key, is_alone=len(keys) == 1) for key in keys] or [self]

    def fits(self, place: Place) -> bool:
        return any(self.key in objects.labels(root) for root in place.cast("root"))

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        had = any(record.spec.partition("=")[2] in objects.labels(root) for root in _roots(history))
        return None if had else "the root never had that label"

    def strike(self, trial: "Trial") -> None:
        trial.edit("root", {"metadata": {"labels": {self.key: None}}})
