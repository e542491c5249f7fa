"""Which of a run's sweeps share the cluster."""

import pytest

from killpoint import programs
from killpoint.config import conformance
from killpoint.engine import batches
from killpoint.engine.sweep import Sweep
from killpoint.scenarios.catalog import LIFECYCLE

JOBS = {job.name: job for job in conformance.jobs(None, None, None)}
NAMES = ["submit-default", "submit-volcano", "submit-yunikorn", "on-its-own", "operator-kueue"]


@pytest.mark.parametrize(
    ("built", "schedulers_are_pods", "sizes"),
    [
        pytest.param(programs.NAMES, False, [3, 2], id="only-the-paused-scheduler-parts-them"),
        pytest.param(("volcano", "yunikorn"), False, [1, 2, 1, 1], id="no-verdict-waits-for-a-build"),
        pytest.param(programs.NAMES, True, [1] * 5, id="real-nodes-take-one-scheduler-at-a-time"),
    ],
)
def test_batches(shared_run, monkeypatch, built, schedulers_are_pods, sizes):
    testbed = shared_run.testbed
    monkeypatch.setattr(programs, "cached", lambda name, version: name in built)
    monkeypatch.setattr(testbed.cluster, "schedulers_are_pods", schedulers_are_pods)
    sweeps = [Sweep("test", JOBS[name], LIFECYCLE, [], []) for name in NAMES]
    assert list(map(len, batches.split(sweeps, testbed))) == sizes
