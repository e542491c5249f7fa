"""Pinned binaries: fetched or built once, verified, and kept in the user's cache."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from killpoint.base.errors import Unavailable, UsageError
from killpoint.programs import cache, conda, golang
from killpoint.programs.pins import PINS, Module, Package, Pin

NAMES = tuple(dict.fromkeys(name for pin in PINS for name in pin.programs if name != "go"))


def _pins(name: str) -> list[Pin]:
    if name not in NAMES:
        raise UsageError(f"there is no program {name!r}; choose from {', '.join(NAMES)}")
    return [pin for pin in PINS if name in pin.programs]


def pinned(name: str, version: str = "") -> Pin | None:
    """For `1.33`, `1.33.4` or no version, which is the default."""
    prefix = f"{version}." if version else ""
    return next((pin for pin in _pins(name) if f"{pin.version}.".startswith(prefix)), None)


def _module(name: str) -> Module:
    """The one from which a release with no pin is built."""
    return next(pin for pin in _pins(name) if isinstance(pin, Module))


def _resolved(name: str, version: str) -> Pin:
    return pinned(name, version) or golang.at(_module(name), version)


def version(name: str, overrides: Mapping[str, Path] = {}, version: str = "") -> str:
    """The full version, by default the pinned one, or "custom" for the user's own build."""
    if name in overrides:
        return "custom"
    pin = pinned(name, version)
    return pin.version if pin else version


def cached(name: str, version: str = "") -> bool:
    """Whether the program can be used with no download and no build."""
    if not (pinned(name, version) or cache.has(golang.pins_key(_module(name), version))):
        return False
    pin = _resolved(name, version)
    if isinstance(pin, Package):
        return cache.has(pin.key)
    return cache.has(pin.key(name)) and (not pin.manifests or cache.has(golang.manifests_key(pin)))


def find(name: str, overrides: Mapping[str, Path] = {}, version: str = "") -> Path:
    """The program's absolute path, after getting it if need be."""
    wanted = pinned(name, version)
    if name in overrides:
        path = overrides[name].absolute()
        if not (os.access(path, os.X_OK) and path.is_file()):
            raise UsageError(f"--program {name}={overrides[name]}: that is not an executable file")
        return path
    try:
        pin = _resolved(name, version)
        if isinstance(pin, Package):
            return conda.install(pin) / pin.programs[name]
        path = golang.build(pin, name)
        if pin.manifests:
            golang.manifests_file(pin)
    except Unavailable as error:
        raise Unavailable(
            f"cannot get {name} {wanted.version if wanted else version}: {error}. "
            "Try again with `killpoint doctor --install`, "
            f"or give your own build with `--program {name}=PATH`."
        ) from error
    return path


def manifests(name: str, release: str = "") -> list[dict[str, Any]]:
    """The CRDs and webhooks in a scheduler's module. A user's own build is given the pinned ones."""
    try:
        module = _resolved(name, release)
        assert isinstance(module, Module)
        shipped: list[dict[str, Any]] = json.loads(golang.manifests_file(module).read_bytes())
    except Unavailable as error:
        raise Unavailable(
            f"cannot get the manifests of {name} {version(name, version=release)}: {error}. "
            "Try again with `killpoint doctor --install`."
        ) from error
    return shipped
