"""Pod logs and events, read while they are still there. What cannot be read is left out."""

import contextlib
from collections import Counter
from collections.abc import Iterable

from killpoint.base import loop
from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import PODS, Api, Object

_PULL_TRIES = 4  # the kubelet waits 10, 20 and 40 s between them


def pod_log(api: Api, pod: Object, container: str, *, lines: int, previous: bool = False) -> str:
    path = PODS.path(objects.namespace(pod), objects.name(pod)) + "/log"
    query = f"container={container}&tailLines={lines}&limitBytes={lines * 500}&previous={previous}"
    return str(loop.run(api.aio.request("GET", f"{path}?{query}", accept="*/*"))["message"])


def pod_logs(api: Api, pods: Iterable[Object], *, lines: int) -> dict[str, str]:
    """By `pod.container`, for those that have started."""
    found = {}
    for pod in pods:
        for status in pod["status"].get("containerStatuses") or ():
            name = f"{objects.name(pod)}.{status['name']}"
            with contextlib.suppress(ApiError):
                if status["restartCount"]:
                    found[f"{name}.previous"] = pod_log(api, pod, status["name"], lines=lines, previous=True)
                if "waiting" not in status["state"]:
                    found[name] = pod_log(api, pod, status["name"], lines=lines)
    return found


def lasting_pull_failure(api: Api, pod: Object) -> str | None:
    """Why a pod cannot pull an image, once the kubelet's retries are not worth waiting for."""
    problem = objects.pull_failure(pod)
    if not problem or objects.waits_for(pod, "ErrImageNeverPull", "InvalidImageName"):
        return problem
    # A pod's status still shows the last failure while a retry downloads, so the failures are counted.
    path = api.resource("v1", "Event").path(objects.namespace(pod))
    failures: Counter[str] = Counter()  # by container
    for event in api.request("GET", f"{path}?fieldSelector=involvedObject.uid={objects.uid(pod)}")["items"]:
        if event.get("message", "").startswith("Failed to pull image"):
            failures[event["involvedObject"].get("fieldPath", "")] += event.get("count", 1)
    return problem if max(failures.values(), default=0) >= _PULL_TRIES else None


def events(api: Api, namespace: str, *, most: int) -> list[str]:
    """The latest of a namespace, or of all."""
    try:
        found = api.request("GET", api.resource("v1", "Event").path(namespace))["items"]
    except ApiError:
        return []
    lines = [
        f"{e.get('lastTimestamp') or e['metadata']['creationTimestamp']} {e.get('type')} {e.get('reason')} "
        f"{e['involvedObject'].get('kind')} {e['involvedObject'].get('name')}: {e.get('message', '')[:500]}"
        for e in found
    ]
    return sorted(lines)[-most:]
