"""Checks: pure functions from a history to violations, one a file."""

from killpoint.checks import (
    flavor_persistence,
    garbage_collection,
    owner_references,
    placeholders,
    progress,
    recovery_order,
)
from killpoint.checks.base import Check

CHECKS: dict[str, Check] = {
    owner_references.NAME: owner_references.check,
    garbage_collection.NAME: garbage_collection.check,
    placeholders.NAME: placeholders.check,
    recovery_order.NAME: recovery_order.check,
    flavor_persistence.NAME: flavor_persistence.check,
    progress.NAME: progress.check,
}
