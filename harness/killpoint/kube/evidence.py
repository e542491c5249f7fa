"""Pod logs and events, read while they are still there. What cannot be read is left out."""

import contextlib
from collections.abc import Iterable

from killpoint.base import loop
from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import PODS, Api, Object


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
