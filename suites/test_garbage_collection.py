"""Once the root is deleted, or was never made, nothing remains and the queue's quota is free again."""

import pytest

from killpoint import Sweeper


@pytest.mark.killpoint("garbage-collection", needs=["program"])
def test_nothing_remains_after_a_kill_or_a_refused_write(killpoint: Sweeper) -> None:
    killpoint.sweep("lifecycle", "kill-before,kill-after,reject=403")


@pytest.mark.killpoint("garbage-collection", needs=["rerun"])
def test_a_rerun_finishes_the_job_and_nothing_remains_of_either_attempt(killpoint: Sweeper) -> None:
    killpoint.sweep("rerun", "kill-after", checks="garbage-collection,progress")
