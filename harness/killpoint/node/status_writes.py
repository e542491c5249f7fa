"""Writing a pod's status, and the Events beside it."""

import contextlib

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import PODS, AsyncApi, Object
from killpoint.node import pod_status


async def put(api: AsyncApi, pod: Object, own: Object) -> None:
    # Conditional on the version, so that a late "Running" cannot revive a finished pod.
    # A patch, and an answer in JSON, would cost the API server twice as much.
    metadata = {key: value for key, value in pod["metadata"].items() if key != "managedFields"}
    whole = pod | {"metadata": metadata, "status": pod_status.merged(pod, own)}
    path = PODS.path(objects.namespace(pod), objects.name(pod))
    await api.request("PUT", f"{path}/status", whole, accept="application/vnd.kubernetes.protobuf")


async def finish(api: AsyncApi, pod: Object, *, failed: bool) -> None:
    """Give a pod its last phase. Its kubelet then stops its containers."""
    while True:
        try:
            current = await api.request("GET", PODS.path(objects.namespace(pod), objects.name(pod)))
            replaced = pod["metadata"].get("uid") not in (None, objects.uid(current))
            if not replaced and not objects.finished(current):
                await put(api, current, pod_status.finished(current, int(failed)))
            return
        except ApiError as error:
            if error.code == 404:
                return
            if error.code != 409:
                raise


async def warn(api: AsyncApi, pod: Object, reason: str, message: str) -> None:
    namespace = objects.namespace(pod)
    event = {
        "metadata": {"generateName": f"{objects.name(pod)}.", "namespace": namespace},
        "involvedObject": objects.owner_reference(pod) | {"namespace": namespace},
        "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
        **{"type": "Warning", "reason": reason, "message": message, "count": 1},
        **dict.fromkeys(("firstTimestamp", "lastTimestamp"), pod_status.now()),
    }
    with contextlib.suppress(ApiError):  # a kubelet's Events are best effort too
        await api.request("POST", f"/api/v1/namespaces/{namespace}/events", event)
