"""The pinned versions, as fixtures/programs states them."""

import hashlib
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from killpoint.base.paths import fixture


@dataclass(frozen=True)
class Package:
    """A conda-forge package."""

    name: str
    version: str
    build: str
    format: str
    sha256: str
    programs: dict[str, str]

    @property
    def key(self) -> str:
        return f"{self.name}-{self.version}-{self.sha256[:12]}"


@dataclass(frozen=True)
class Target:
    package: str
    seconds: int


@dataclass(frozen=True)
class Module:
    """A release of a Go module, pinned by the go.mod and go.sum in `folder`."""

    name: str
    path: str
    version: str
    programs: dict[str, Target]
    folder: Path
    manifests: list[str] = field(default_factory=list)
    optimised: bool = True
    variables: dict[str, str] = field(default_factory=dict)  # for the linker to set
    siblings: str = "{major}.{minor}.{patch}"  # the version of the modules in its own subfolders

    @cached_property
    def go_version(self) -> str:
        match = re.search(r"^go (\S+)", (self.folder / "go.mod").read_text(), re.M)
        assert match, f"the go.mod of {self.name} names no version of Go"
        return match[1]

    def expand(self, template: str) -> str:
        major, minor, patch = [*self.version.split(".", 2), "0", "0"][:3]
        return template.format(major=major, minor=minor, patch=patch)

    def key(self, part: str) -> str:
        pinned = b"".join((self.folder / name).read_bytes() for name in ("go.mod", "go.sum"))
        return f"{part}-{self.version}-{hashlib.sha256(pinned).hexdigest()[:12]}"


Pin = Package | Module


def _packages(name: str, stated: dict[str, Any]) -> Iterator[Package]:
    first = {key: value for key, value in stated.items() if key != "others"}
    yield Package(name, **first)
    for version, other in stated.get("others", {}).items():
        yield Package(name, **first | other | {"version": version})


def _releases(name: str, stated: dict[str, Any]) -> list[Module]:
    """The newest comes first."""
    programs = {program: Target(**target) for program, target in stated["programs"].items()}
    fields: dict[str, Any] = stated | {"programs": programs}
    folders = sorted(fixture("programs", name).glob("*.*.*"), key=lambda f: [*map(int, f.name.split("."))])
    return [Module(name, version=f.name, folder=f, **fields) for f in reversed(folders)]


STATED = tomllib.loads(fixture("programs", "pins.toml").read_text())
# A scheduler does little work here, and without optimisation it compiles much sooner.
_schedulers = {name: _releases(name, pin | {"optimised": False}) for name, pin in STATED["scheduler"].items()}

PACKAGES = {name: next(_packages(name, pin)) for name, pin in STATED["conda"].items()}
SCHEDULERS = {name: releases[0] for name, releases in _schedulers.items()}
PINS: list[Pin] = [  # a program's first is its default
    *(package for name, pin in STATED["conda"].items() for package in _packages(name, pin)),
    *(release for name, pin in STATED["go"].items() for release in _releases(name, pin)),
    *(release for releases in _schedulers.values() for release in releases),
]
