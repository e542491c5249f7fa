"""The status that a kubelet would report for a pod.

No pod gets an IP address, so nothing in the cluster is led to dial one.
"""

from datetime import UTC, datetime

from killpoint.kube.api import Object


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def running(pod: Object) -> Object:
    return _status(pod, "Running", {"running": {"startedAt": now()}})


def finished(pod: Object, exit_code: int) -> Object:
    return _status(pod, "Failed" if exit_code else "Succeeded", _terminated(pod, exit_code))


def _terminated(pod: Object, exit_code: int) -> Object:
    times = {"startedAt": pod["status"].get("startTime", now()), "finishedAt": now()}
    return {"terminated": {"exitCode": exit_code, "reason": "Error" if exit_code else "Completed", **times}}


def _container(container: Object, state: Object) -> Object:
    up = "running" in state
    named = {"name": container["name"], "image": container.get("image", ""), "imageID": ""}
    return {**named, "state": state, "ready": up, "started": up, "restartCount": 0}


def _status(pod: Object, phase: str, state: Object) -> Object:
    up = phase == "Running"
    ours = {"PodReadyToStartContainers": up, "Initialized": True, "ContainersReady": up, "Ready": up}
    return {
        "phase": phase,
        "startTime": pod["status"].get("startTime", now()),
        "conditions": [
            *(c for c in pod["status"].get("conditions", []) if c["type"] not in ours),
            *({"type": t, "status": str(holds), "lastTransitionTime": now()} for t, holds in ours.items()),
        ],
        "containerStatuses": [_container(c, state) for c in pod["spec"]["containers"]],
        "initContainerStatuses": [
            _container(c, state if c.get("restartPolicy") == "Always" else _terminated(pod, 0))
            for c in pod["spec"].get("initContainers", [])
        ],
    }
