"""Simulated nodes: the one part of the local cluster that is not real. No container runs."""

import asyncio

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import PODS, AsyncApi, Object
from killpoint.kube.informer import Informer
from killpoint.node import flavors, pod_status

_CAPACITY = {"cpu": "512", "memory": "2Ti", "ephemeral-storage": "100Ti", "pods": "5000"}
_FLAVOR_OF: dict[str, str | None] = {"node-1": None, "node-2": None} | {
    f"node-{flavor}": flavor for flavor in flavors.FLAVORS
}
_RETRY_SECONDS = 0.2
_SIGTERM_EXIT = 143


def _node(name: str, flavor: str | None) -> Object:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": pod_status.now()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | (flavors.labels(flavor) if flavor else {})},
        "spec": {"taints": [flavors.taint(flavor)] if flavor else []},
        "status": {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [ready]},
    }


def _path(pod: Object) -> str:
    return PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"])


def _needs_kubelet(pod: Object) -> bool:
    if pod["spec"].get("nodeName") not in _FLAVOR_OF:
        return False
    if "deletionTimestamp" in pod["metadata"]:
        held = bool(pod["metadata"].get("finalizers"))
        return bool(pod["metadata"].get("deletionGracePeriodSeconds")) or (held and not objects.finished(pod))
    return bool(pod["status"].get("phase") == "Pending")


async def _report(api: AsyncApi, pod: Object, status: Object) -> None:
    # Conditional on the version, so that a late "Running" cannot revive a finished pod.
    # A patch, and an answer in JSON, would cost the API server twice as much.
    metadata = {key: value for key, value in pod["metadata"].items() if key != "managedFields"}
    whole = pod | {"metadata": metadata, "status": pod["status"] | status}
    await api.request("PUT", f"{_path(pod)}/status", whole, accept="application/vnd.kubernetes.protobuf")


async def finish(api: AsyncApi, pod: Object, *, failed: bool) -> None:
    """Give a pod its last phase, as its kubelet would."""
    while True:
        try:
            current = await api.request("GET", _path(pod))
            replaced = pod["metadata"].get("uid") not in (None, current["metadata"]["uid"])
            if not replaced and not objects.finished(current):
                await _report(api, current, pod_status.finished(current, int(failed)))
            return
        except ApiError as error:
            if error.code == 404:
                return
            if error.code != 409:
                raise


class Nodes:
    def __init__(self, api: AsyncApi) -> None:
        self._api = api
        self._tasks: set[asyncio.Task[None]] = set()
        self.trouble: str | None = None

    async def start(self) -> None:
        for name, flavor in _FLAVOR_OF.items():
            await self._api.request("POST", "/api/v1/nodes", _node(name, flavor))
        pods = Informer(self._api, PODS, self._on_pod, fieldSelector="spec.nodeName!=")
        self._track(asyncio.create_task(pods.run()))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _track(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.trouble = f"the simulated nodes failed: {error!r}"

    def _on_pod(self, pod: Object, deleted: bool) -> None:
        if not deleted and _needs_kubelet(pod):
            self._track(asyncio.create_task(self._sync(pod)))

    async def _sync(self, pod: Object) -> None:
        while True:
            try:
                if "deletionTimestamp" not in pod["metadata"]:
                    await _report(self._api, pod, pod_status.running(pod))
                elif pod["metadata"].get("finalizers") and not objects.finished(pod):
                    # A finalizer's owner, such as the Job controller, waits for a last phase.
                    await _report(self._api, pod, pod_status.finished(pod, _SIGTERM_EXIT))
                else:
                    await self._api.delete(pod, now=True)
                return
            except ApiError as error:
                if error.code in (404, 409):  # a newer version is on its way through the watch
                    return
                await asyncio.sleep(_RETRY_SECONDS)
