"""A step: one write of the clean run, found again by what it is and not by its position."""

import re
from fnmatch import fnmatchcase

from pydantic import BaseModel, ConfigDict

from killpoint.model import naming
from killpoint.model.events import SUBJECT

WANTED = re.compile(r"(create|update|patch|apply|delete|deletecollection)(:[^\s#@]+)?(#[1-9]\d*)?")
Write = tuple[str, str, str, str]  # actor, verb, resource, alias


class Step(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int
    actor: str = SUBJECT
    verb: str
    resource: str  # with its group and subresource: `pods/status`, `statefulsets.apps`
    alias: str
    stage: int = 0  # how many marks came before it
    occurrence: int = 1  # within that stage
    phase: str = ""  # the mark that followed it
    creates: bool = False
    adopts: bool = False  # it gave its first owner to an object that was created with none
    varies: bool = False  # a clean run may not have it, so it is neither swept nor waited for
    behind: bool = False  # only a first fault brings it about

    @property
    def write(self) -> Write:
        return self.actor, self.verb, self.resource, self.alias

    @property
    def key(self) -> tuple[int, Write, int]:
        return self.stage, self.write, self.occurrence

    def matches(self, wanted: str) -> bool:
        """For `create`, `create:Pod`, `create:Pod/*-head-*` or `patch:Job/status#2`."""
        wanted, _, occurrence = wanted.partition("#")
        verb, _, glob = wanted.partition(":")
        kind, subresource = self.alias.partition("/")[0], self.resource.partition("/")[2]
        names = (kind, f"{kind}/{subresource}" if subresource else naming.base(self.alias))
        is_named = any(fnmatchcase(name, glob or "*") for name in names)
        return verb == self.verb and is_named and occurrence in ("", str(self.occurrence))

    def __str__(self) -> str:
        return f"{self.verb} {naming.shown(self.alias)} {self.resource.partition('/')[2]}".rstrip()
