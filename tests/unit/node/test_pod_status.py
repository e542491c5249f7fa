import pytest

from killpoint.kube import objects
from killpoint.node import pod_status

POD = {
    "metadata": {"uid": "u"},
    "spec": {
        "initContainers": [{"name": "init"}, {"name": "side", "restartPolicy": "Always"}],
        "containers": [{"name": "main"}],
    },
    "status": {"conditions": [{"type": "PodScheduled", "status": "True"}]},
}


def after(*happenings, is_over=False):
    state = pod_status.new(POD, "127.10.0.2")
    for name, code in happenings:
        container = state.containers[name]
        container.start()
        container.ready = True
        if code is not None:
            container.end(code)
    state.is_over = is_over
    return POD | {"status": pod_status.merged(POD, pod_status.of(POD, state))}


@pytest.mark.parametrize(
    ("happenings", "is_over", "phase", "holding"),
    [
        ([], False, "Pending", []),
        ([("init", 1)], True, "Failed", []),
        ([("init", 0), ("side", None)], False, "Pending", ["Initialized"]),
        ([("init", 0), ("side", None), ("main", None)], False, "Running", ["Initialized", "Ready"]),
        ([("init", 0), ("side", None), ("main", 1)], False, "Running", ["Initialized"]),
        ([("init", 0), ("side", 143), ("main", 0)], True, "Succeeded", ["Initialized"]),
    ],
)
def test_phase_and_conditions_follow_the_containers(happenings, is_over, phase, holding):
    pod = after(*happenings, is_over=is_over)
    assert objects.phase(pod) == phase
    assert [name for name in ("Initialized", "Ready") if objects.holds(pod, name)] == holding
    assert objects.holds(pod, "PodScheduled")


def test_a_restart_is_counted_and_keeps_the_last_exit():
    [main] = after(("main", 3), ("main", None))["status"]["containerStatuses"]
    assert (main["restartCount"], main["lastState"]["terminated"]["exitCode"]) == (1, 3)


def test_finishing_keeps_what_another_kubelet_reported():
    pod = after(("init", 0), ("main", 3), ("main", None))
    pod["status"]["containerStatuses"][0]["containerID"] = "containerd://1"
    [main] = pod_status.finished(pod, 1)["containerStatuses"]
    assert (main["containerID"], main["restartCount"]) == ("containerd://1", 1)
    assert main["state"]["terminated"]["exitCode"] == 1
