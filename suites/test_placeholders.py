"""The placeholders of a driver that failed and was kept, or was deleted, are gone within five seconds."""

import pytest

from killpoint import Sweeper

for_programs = pytest.mark.killpoint("placeholders", needs=["program", "gang", "watches-driver"])
for_schedulers = pytest.mark.killpoint("placeholders", needs=["scheduler", "gang"])


def kills(killpoint: Sweeper) -> str:
    """A client that stays dead cannot release anything, so only one that comes back is killed."""
    return "kill-before,kill-after" if killpoint.has("returns") else ""


@for_programs
def test_a_failed_driver_gives_up_its_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep("driver-fails", kills(killpoint))


@for_programs
def test_a_deleted_driver_gives_up_its_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep("driver-deleted", kills(killpoint))


@for_schedulers
def test_the_scheduler_alone_releases_a_failed_drivers_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep("bare-driver-fails")


@for_schedulers
def test_the_scheduler_alone_releases_a_deleted_drivers_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep("bare-driver-deleted")
