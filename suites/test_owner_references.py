"""Each object reaches the root through owners with the right UID, namespace and scope."""

import pytest

from killpoint import Sweeper


@pytest.mark.killpoint("owner-references", needs=["root"])
def test_every_object_reaches_the_root_wherever_the_subject_dies(killpoint: Sweeper) -> None:
    killpoint.sweep("lifecycle", "kill-before,kill-after")
