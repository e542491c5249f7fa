"""After a restart each gang has its task groups and its driver as originator, and nothing is made twice.

The gangs are created while the recoverer is stopped. The placeholders it then makes are the evidence.
"""

import pytest

from killpoint import Sweeper

for_recoverers = pytest.mark.killpoint("recovery-order", needs=["recovers-gangs"])


@for_recoverers
def test_the_driver_leads_when_timestamps_tie(killpoint: Sweeper) -> None:
    killpoint.sweep("many-tied", "reorder=reverse,reorder=shuffle")


@for_recoverers
def test_the_driver_leads_when_it_is_older(killpoint: Sweeper) -> None:
    """The control: a recoverer that passes here and fails above sorts by time, with no tie-break."""
    killpoint.sweep("many-spaced", "reorder=reverse")


@for_recoverers
def test_a_second_restart_makes_nothing_again(killpoint: Sweeper) -> None:
    killpoint.sweep("recovered-twice")


@pytest.mark.killpoint("recovery-order", needs=["program", "recovers-gangs"])
def test_a_recovery_that_is_cut_short_is_finished(killpoint: Sweeper) -> None:
    killpoint.sweep("two-tied", "reorder=reverse+kill-before,reorder=reverse+kill-after")
