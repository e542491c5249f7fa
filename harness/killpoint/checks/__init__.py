"""Checks: pure functions from a history to violations. Each file here that defines one adds it."""

from killpoint.base import discovery
from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.checks.base import Check

_FOUND = (each for each in discovery.definitions(__name__) if isinstance(each, Check))
CHECKS = {check.name: check for check in sorted(_FOUND, key=lambda check: check.order)}  # and users' own
BUILT_IN = tuple(CHECKS)


def named(name: str) -> Check:
    if name not in CHECKS:
        raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
    return CHECKS[name]
