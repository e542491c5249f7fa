"""Adds a node for a pod that fits none, as a cluster autoscaler would."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import PODS, AsyncApi, Object
from killpoint.kube.informer import Informer
from killpoint.node import node_fit, nodes

_PREFIX = "node-added-"
_MOST_NODES = 200
_PLENTY = "1Pi"  # a whole number, so it suits devices and huge pages alike
_CROWDED = re.compile("anti-affinity|topology spread")  # in each scheduler's message


def remark(pod: Object) -> str | None:
    """What the report says of a pod that has such a node."""
    spec = pod["spec"]
    if not (spec.get("nodeName", "").startswith(_PREFIX) and node_fit.is_choosy(spec)):
        return None
    labels = next(node_fit.label_sets(spec))
    wanted = ", ".join([*labels, *node_fit.extended_resources(spec)]) or "a node of its own"
    return f"a pod that asks for {wanted} fit no node, so one was added, as by an autoscaler"


class Autoscaler:
    def __init__(self, api: AsyncApi, register: Callable[[Object], Awaitable[None]]) -> None:
        self._api = api
        self._register = register
        self._refused: asyncio.Queue[tuple[Object, str]] = asyncio.Queue()  # each with the reason
        self._served: set[str] = set()  # by UID

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(Informer(self._api, PODS, self._on_pod, fieldSelector="spec.nodeName=").run())
            while True:
                with contextlib.suppress(ApiError):  # the pod stays Pending, and says why
                    await self._serve(*await self._refused.get())

    def _on_pod(self, pod: Object, deleted: bool) -> None:
        if deleted:
            self._served.discard(objects.uid(pod))
        elif node_fit.is_choosy(pod["spec"]):
            for condition in pod["status"].get("conditions", ()):
                if condition.get("reason") == "Unschedulable":
                    self._refused.put_nowait((pod, condition.get("message", "")))

    async def _serve(self, pod: Object, why: str) -> None:
        spec = pod["spec"]
        if objects.uid(pod) in self._served:
            return None
        existing = (await self._api.request("GET", "/api/v1/nodes"))["items"]
        is_crowded = bool(node_fit.apart_by(spec) and _CROWDED.search(why))
        # Otherwise it waits for something else, such as quota or its gang.
        if len(existing) >= _MOST_NODES or (any(node_fit.fits(spec, n) for n in existing) and not is_crowded):
            return None
        name = f"{_PREFIX}{objects.uid(pod)[:8]}"
        resources = dict.fromkeys(node_fit.extended_resources(spec), _PLENTY)
        for labels in node_fit.label_sets(spec):
            for own in (labels | dict.fromkeys(node_fit.apart_by(spec), name), labels):
                if node_fit.fits(spec, node := nodes.manifest(name, len(existing), own, resources)):
                    self._served.add(objects.uid(pod))
                    return await self._register(node)
        return None
