"""Templates, later executors and StatefulSets keep the admitted selector and tolerations. No pod restarts.

The queue has two flavors, each on tainted nodes. The tests give the quota to different ones.
"""

import pytest

from killpoint import Sweeper
from killpoint.engine.plan import after_admission
from killpoint.model.reservations import QUEUE_LABEL
from killpoint.scenarios.catalog import LABEL_REMOVED

for_flavors = pytest.mark.killpoint("flavor-persistence", needs=["flavors"])


@for_flavors
def test_flavors_survive_a_kill(killpoint: Sweeper) -> None:
    killpoint.sweep(LABEL_REMOVED["small"], "kill-before,kill-after")


@for_flavors
def test_flavors_survive_a_pass_that_is_repeated_without_the_queue_label(killpoint: Sweeper) -> None:
    unlabel = f"remove-label={QUEUE_LABEL}"
    # The refusal lasts, because operators try a status write several times.
    faults = [f"reject=500:2+{unlabel}", f"kill-before+{unlabel}"]
    killpoint.sweep(LABEL_REMOVED["large"], faults, where=after_admission)
