"""Pinned binaries: fetched or built once, verified, and kept in the user's cache."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from killpoint.base.errors import Unavailable, UsageError
from killpoint.programs import cache, conda, golang
from killpoint.programs.pins import MODULES, PACKAGES, Module, Package

_PINS: dict[str, Package | Module] = {
    **{name: package for package in PACKAGES.values() for name in package.programs if name != "go"},
    **{name: module for module in MODULES.values() for name in module.programs},
}
NAMES = tuple(_PINS)


def _pin(name: str) -> Package | Module:
    if name not in _PINS:
        raise UsageError(f"there is no program {name!r}; choose from {', '.join(NAMES)}")
    return _PINS[name]


def _is_other(module: Module, version: str) -> bool:
    return version not in ("", module.version)


def version(name: str, overrides: Mapping[str, Path] = {}, version: str = "") -> str:
    """The full version, by default the pinned one, or "custom" for the user's own build."""
    if name in overrides:
        return "custom"
    pin = _pin(name)
    return pin.at(version).version if isinstance(pin, Package) else version or pin.version


def cached(name: str, version: str = "") -> bool:
    """Whether the program can be used with no download and no build."""
    pin = _pin(name)
    if isinstance(pin, Package):
        return cache.has(pin.at(version).key)
    if _is_other(pin, version):
        if not cache.has(golang.pins_key(pin, version)):
            return False
        pin = golang.at(pin, version)
    return cache.has(pin.key(name)) and (not pin.crds or cache.has(golang.crds_key(pin)))


def find(name: str, overrides: Mapping[str, Path] = {}, version: str = "") -> Path:
    """The program's absolute path, after getting it if need be."""
    pin = _pin(name)
    if name in overrides:
        path = overrides[name].absolute()
        if not (os.access(path, os.X_OK) and path.is_file()):
            raise UsageError(f"--program {name}={overrides[name]}: that is not an executable file")
        return path
    try:
        if isinstance(pin, Package):
            pin = pin.at(version)
            version = pin.version
            return conda.install(pin) / pin.programs[name]
        pin = golang.at(pin, version) if _is_other(pin, version) else pin
        path = golang.build(pin, name)
        if pin.crds:
            golang.crds_file(pin)
    except Unavailable as error:
        raise Unavailable(
            f"cannot get {name} {version or pin.version}: {error}. "
            "Try again with `killpoint doctor --install`, "
            f"or give your own build with `--program {name}=PATH`."
        ) from error
    return path


def crds(name: str, version: str = "") -> list[dict[str, Any]]:
    """The CRDs in a scheduler's module. A user's own build is given the pinned ones."""
    module = MODULES[name]
    try:
        module = golang.at(module, version) if _is_other(module, version) else module
        definitions: list[dict[str, Any]] = json.loads(golang.crds_file(module).read_bytes())
    except Unavailable as error:
        raise Unavailable(
            f"cannot get the CRDs of {name} {version or module.version}: {error}. "
            "Try again with `killpoint doctor --install`."
        ) from error
    return definitions
