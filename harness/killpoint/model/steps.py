"""Finding a step of the clean run again, though names are random and writes can be parallel."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pydantic import BaseModel, ConfigDict

# A hash, a UUID's part, a timestamp or five of Kubernetes' own random letters; not `v1`, `exec` or `12`.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])[a-z\d]{5,}|\d{6,}|[a-f]{8,}|[bcdfghj-np-tv-xz]{5}")
# `worker1`: a hash has no letter past f, and Kubernetes' random letters have no vowel.
_NUMBERED = re.compile(r"(?=.*[g-z])(?=.*[aeiouy])[a-z]+\d{1,2}")
# YuniKorn ends a placeholder's name with ten random characters, which can look like a word.
_PLACEHOLDER_END = re.compile(r"(tg-.+-)[a-z\d]{10}")
_SEPARATOR = re.compile(r"([-.:])")
WANTED = re.compile(r"(create|update|patch|apply|delete|deletecollection)(:[^\s#@]+)?(#[1-9]\d*)?")


class Step(BaseModel):
    """One write that the API server accepted. `key` identifies it."""

    model_config = ConfigDict(frozen=True)

    number: int
    verb: str
    resource: str  # with its group and subresource: `pods/status`, `statefulsets.apps`
    alias: str
    occurrence: int
    phase: str  # the mark of the scenario that followed it
    creates: bool = False
    adopts: bool = False  # it gave its first owner to an object that was created with none
    stage: int = 0  # how many marks came before it
    nth: int = 0  # its occurrence within that stage; 0 in a history that has only `occurrence`
    varies: bool = False  # a clean run may not have it, so it is neither swept nor waited for
    behind: bool = False  # only a first fault brings it about

    @property
    def write(self) -> tuple[str, str, str]:
        return self.verb, self.resource, self.alias

    @property
    def key(self) -> tuple[int, tuple[str, str, str], int]:
        return self.stage, self.write, self.nth

    def matches(self, wanted: str) -> bool:
        """For `create`, `create:Pod`, `create:Pod/*-head-*` or `patch:Job/status#2`."""
        wanted, _, nth = wanted.partition("#")
        verb, _, glob = wanted.partition(":")
        kind, subresource = self.alias.partition("/")[0], self.resource.partition("/")[2]
        names = (kind, f"{kind}/{subresource}" if subresource else base(self.alias))
        is_named = any(fnmatchcase(name, glob or "*") for name in names)
        return verb == self.verb and is_named and nth in ("", str(self.nth))

    def __str__(self) -> str:
        _, _, subresource = self.resource.partition("/")
        return f"{self.verb} {shown(self.alias)}" + (f" {subresource}" if subresource else "")


def pattern(kind: str, name: str, trial_id: str) -> str:
    """`PodGroup/spark-*-podgroup`: what stays of a name from one trial to the next."""
    if kind == "Pod" and (placeholder := _PLACEHOLDER_END.fullmatch(name)):
        name = f"{placeholder[1]}*"
    parts = _SEPARATOR.split(name.replace(trial_id, "{id}"))
    return f"{kind}/" + "".join(
        "*" if _RANDOM.fullmatch(part) and not _NUMBERED.fullmatch(part) else part for part in parts
    )


def _parts(alias: str) -> list[str]:
    return _SEPARATOR.split(base(alias).partition("/")[2])


def base(alias: str) -> str:
    return alias.partition("#")[0]


def shown(alias: str) -> str:
    return alias.replace("/", " ", 1).replace("*", "…").replace("{id}", "…")


class Aliases:
    """Gives each object that a subject writes the alias that its twin had in the clean run."""

    def __init__(self, trial_id: str, known: Iterable[str] = ()) -> None:
        self._trial_id = trial_id
        self._known = list(dict.fromkeys(known))
        self._taken: set[str] = set()
        self._named: dict[tuple[str, str, str], str] = {}

    def get(self, kind: str, namespace: str, name: str) -> str | None:
        return self._named.get((kind, namespace, name))

    def reserve(self, kind: str, name: str) -> str:
        """An alias for an object not met before. `release` it if the write is refused."""
        wanted = pattern(kind, name, self._trial_id)
        free = [a for a in self._known if a not in self._taken and a.startswith(f"{kind}/")]
        alias = next((a for a in free if base(a) == wanted), None)
        if alias is None and wanted not in map(base, self._known):
            # Some random names do not look random, so take the nearest, and the earliest of equals.
            # A name of another shape is an object that the clean run never made.
            parts = _parts(wanted)
            alike = [a for a in free if _parts(a)[1::2] == parts[1::2]]
            alias = max(alike, key=lambda a: len(set(parts) & set(_parts(a))), default=None)
        count = 1
        while alias is None or alias in self._taken:
            alias = wanted if count == 1 else f"{wanted}#{count}"
            count += 1
        self._taken.add(alias)
        return alias

    def bind(self, kind: str, namespace: str, name: str, alias: str) -> None:
        self._named[kind, namespace, name] = alias

    def release(self, alias: str) -> None:
        self._named = {key: value for key, value in self._named.items() if value != alias}
        self._taken.discard(alias)
