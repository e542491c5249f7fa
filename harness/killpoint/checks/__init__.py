"""Checks: pure functions from a history to violations, one a file."""

from killpoint.checks import (
    exactly_once,
    finalizers,
    flavor_persistence,
    garbage_collection,
    honest_outcome,
    owner_references,
    placeholders,
    progress,
    quota,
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
    honest_outcome.NAME: honest_outcome.check,
    exactly_once.NAME: exactly_once.check,
    quota.NAME: quota.check,
    finalizers.NAME: finalizers.check,
}
COMPARING = (progress.NAME, honest_outcome.NAME, exactly_once.NAME)  # these need a baseline
