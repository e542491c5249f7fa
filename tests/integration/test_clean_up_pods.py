"""A deletion that waits for a pod of its own, which nothing would end on the simulated nodes."""

import pytest
from python_subjects import OPERATOR, failures, program

from killpoint.model import events as e

pytestmark = pytest.mark.long

FINALIZER = """
    while True:
        time.sleep(0.2)
        for root in api.items("Application"):
            if "deletionTimestamp" not in root["metadata"]:
                if "finalizers" not in root["metadata"]:
                    api.merge(root, {{"metadata": {{"finalizers": ["a.b/c"]}}}})
                api.get("Pod", "driver") or api.create(owned_by(root, pod("driver")))
            elif not (made := api.get("Pod", "clean-up")):
                api.create(owned_by(root, pod("clean-up")))
            elif made["status"]["phase"] == "{awaited}":
                api.merge(root, {{"metadata": {{"finalizers": None}}}})
"""
TIMES = {"settle": 2, "patience": 4}


def test_a_finalizer_that_waits_for_its_pod_ends_also_after_a_kill(sweep, history_of):
    faults = "kill-after@create:Pod/clean-up,kill-after=delete-root@create:Pod/driver"
    trials = sweep(program(FINALIZER.format(awaited="Succeeded")), faults=faults, **TIMES, **OPERATOR)
    assert failures(trials) == {}
    assert len(trials) == 3
    for trial in trials.values():
        history = history_of(trial)
        [completed] = history.of(e.CleanUpCompleted)
        assert history.made()[completed.uid].name == "clean-up"
        assert "killpoint completed Pod clean-up" in trial.remarks[0]


def test_a_finalizer_that_misses_its_pods_end_is_stuck(sweep):
    trials = sweep(program(FINALIZER.format(awaited="Done")), faults="kill-after@1", **TIMES, **OPERATOR)
    assert failures(trials)["clean"] == {("finalizers", "finalizer-stuck")}


def test_a_clean_up_command_may_wait_for_a_job(sweep):
    script = """
    kubectl create job hook --image=busybox
    kubectl wait job/hook --for=condition=Complete
    kubectl delete job/hook pod/driver
    """
    trials = sweep("kubectl run driver --image=busybox", faults="kill-after", cleanup=["sh", "-ec", script])
    assert failures(trials) == {}
    assert set(trials) == {"clean", "kill-after-1"}
