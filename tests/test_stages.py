"""Which of a run's sweeps share the cluster."""

import pytest

from killpoint import conformance, programs, stages
from killpoint.scenario import LIFECYCLE
from killpoint.sweep import Sweep

JOBS = {job.name: job for job in conformance.jobs(None, None, None)}
NAMES = ["submit-default", "submit-volcano", "submit-yunikorn", "on-its-own", "operator-kueue"]


@pytest.mark.parametrize(
    ("built", "runs_pods", "sizes"),
    [
        pytest.param(programs.NAMES, False, [3, 2], id="only-the-paused-scheduler-parts-them"),
        pytest.param(("volcano", "yunikorn"), False, [1, 2, 1, 1], id="no-verdict-waits-for-a-build"),
        pytest.param(programs.NAMES, True, [1] * 5, id="real-nodes-take-one-scheduler-at-a-time"),
    ],
)
def test_stages(shared_run, monkeypatch, built, runs_pods, sizes):
    lab = shared_run.lab
    monkeypatch.setattr(programs, "cached", lambda name, version: name in built)
    monkeypatch.setattr(lab.cluster, "runs_pods", runs_pods)
    sweeps = [Sweep("test", JOBS[name], LIFECYCLE, [], []) for name in NAMES]
    assert list(map(len, stages.split(sweeps, lab))) == sizes
