"""Templates, later executors and StatefulSets keep the admitted selector and tolerations. No pod restarts.

The queue has two flavors, each on tainted nodes. The tests give the quota to different ones.
"""

import pytest

from killpoint import Sweeper

for_flavors = pytest.mark.killpoint("flavor-persistence", needs=["flavors"])


@for_flavors
def test_flavors_survive_a_kill(killpoint: Sweeper) -> None:
    killpoint.sweep("label-removed-small", "kill-before,kill-after")


@for_flavors
def test_flavors_survive_a_pass_that_is_repeated_without_the_queue_label(killpoint: Sweeper) -> None:
    unlabel = "remove-label=kueue.x-k8s.io/queue-name"
    # The refusal lasts, because operators try a status write several times.
    faults = [f"reject=500:2+{unlabel}", f"kill-before+{unlabel}"]
    killpoint.sweep("label-removed-large", faults, where="after-admission")
