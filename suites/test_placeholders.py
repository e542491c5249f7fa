"""The placeholders of a driver that failed and was kept, or was deleted, are gone within five seconds."""

import pytest

from killpoint import Sweeper
from killpoint.scenarios.catalog import BARE_DRIVER_DELETED, BARE_DRIVER_FAILS, DRIVER_DELETED, DRIVER_FAILS

for_programs = pytest.mark.killpoint("placeholders", needs=["program", "gang", "watches-driver"])
for_schedulers = pytest.mark.killpoint("placeholders", needs=["scheduler", "gang"])


def kills(killpoint: Sweeper) -> str:
    """A client that stays dead cannot release anything, so only one that comes back is killed."""
    return "kill-before,kill-after" if killpoint.job.is_operator or killpoint.job.rerun else ""


@for_programs
def test_a_failed_driver_gives_up_its_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep(DRIVER_FAILS, kills(killpoint))


@for_programs
def test_a_deleted_driver_gives_up_its_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep(DRIVER_DELETED, kills(killpoint))


@for_schedulers
def test_the_scheduler_alone_releases_a_failed_drivers_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep(BARE_DRIVER_FAILS)


@for_schedulers
def test_the_scheduler_alone_releases_a_deleted_drivers_placeholders(killpoint: Sweeper) -> None:
    killpoint.sweep(BARE_DRIVER_DELETED)
