"""The pinned versions, as fixtures/programs states them."""

import hashlib
import re
import tomllib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from killpoint.base.errors import UsageError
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
    others: dict[str, dict[str, str]] = field(default_factory=dict)  # by version: build and sha256

    def at(self, version: str) -> "Package":
        """For `1.33` or `1.33.4`. A package with one pinned version has no choice to make."""
        if not self.others or f"{self.version}.".startswith(f"{version}." if version else ""):
            return self
        for other, pin in self.others.items():
            if f"{other}.".startswith(f"{version}."):
                return replace(self, version=other, build=pin["build"], sha256=pin["sha256"])
        raise UsageError(
            f"--kubernetes {version}: the pinned versions are {', '.join([self.version, *self.others])}. "
            "For another, give its programs with --program, or its full version with --cluster kind."
        )

    @property
    def key(self) -> str:
        return f"{self.name}-{self.version}-{self.sha256[:12]}"


@dataclass(frozen=True)
class Target:
    package: str
    seconds: int


@dataclass(frozen=True)
class Module:
    """A Go module, pinned by the go.mod and go.sum in `folder`."""

    name: str
    path: str
    crds: list[str]
    programs: dict[str, Target]
    folder: Path

    def _stated(self, prefix: str) -> str:
        match = re.search(rf"^\s*{re.escape(prefix)}(\S+)", (self.folder / "go.mod").read_text(), re.M)
        assert match, f"the go.mod of {self.name} has no line for {prefix}"
        return match[1]

    @cached_property
    def version(self) -> str:
        return self._stated(f"{self.path} v")

    @cached_property
    def go_version(self) -> str:
        return self._stated("go ")

    def key(self, part: str) -> str:
        pinned = b"".join((self.folder / name).read_bytes() for name in ("go.mod", "go.sum"))
        return f"{part}-{self.version}-{hashlib.sha256(pinned).hexdigest()[:12]}"


_pins = tomllib.loads(fixture("programs", "pins.toml").read_text())

PACKAGES = {name: Package(name, **pin) for name, pin in _pins["conda"].items()}
MODULES = {
    name: Module(
        name,
        pin["path"],
        pin["crds"],
        {program: Target(**target) for program, target in pin["programs"].items()},
        fixture("programs", name),
    )
    for name, pin in _pins["go"].items()
}
