"""Faults that change the job's objects behind the subject's back, just before a write."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from killpoint import objects
from killpoint.faults.base import Fault, Stage
from killpoint.history import History, State
from killpoint.subject import Roles

_ROLES = ("root", *Roles.model_fields)


def role_named(name: str) -> str:
    if name not in _ROLES:
        raise ValueError(f"ROLE is one of {', '.join(_ROLES)}")
    return name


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

    def fits(self, clean: History, state: Callable[[], State]) -> bool:
        return any(not objects.terminating(obj) for obj in clean.cast(state(), self.role))


@dataclass(frozen=True)
class Delete(_OnRole):
    kind = "delete"

    def strike(self, stage: Stage) -> None:
        stage.delete(self.role)


@dataclass(frozen=True)
class FailPod(_OnRole):
    kind = "fail-pod"

    def strike(self, stage: Stage) -> None:
        stage.fail(self.role)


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

    def strike(self, stage: Stage) -> None:
        stage.edit(self.role, json.loads(self.patch))


@dataclass(frozen=True)
class RemoveLabel(_OnRole):
    """Takes a label off the root."""

    kind = "remove-label"
    usage = "=KEY"

    key: str = ""

    @classmethod
    def parse(cls, argument: str) -> Self:
        if not argument:
            raise ValueError("KEY is a label of the root")
        return cls("root", argument)

    @property
    def argument(self) -> str:
        return self.key

    def fits(self, clean: History, state: Callable[[], State]) -> bool:
        return any(self.key in objects.labels(root) for root in clean.cast(state(), "root"))

    def strike(self, stage: Stage) -> None:
        stage.edit("root", {"metadata": {"labels": {self.key: None}}})
