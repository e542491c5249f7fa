"""What kind and the user's own cluster have in common: a kubeconfig, and nodes that really run pods."""

import asyncio
import time
from collections.abc import Callable

from killpoint.base import polling
from killpoint.base.errors import ApiError, KillpointError
from killpoint.clusters.attached import Attached
from killpoint.clusters.login import Login
from killpoint.clusters.site import Site
from killpoint.kube import objects
from killpoint.kube.api import Object
from killpoint.node import flavors, status_writes

_MAX_QUOTA = {"cpu": 4, "memory": 16 * 2**30}
_POLL_SECONDS = 0.1


def _takes_any_pod(node: Object) -> bool:
    effects = {taint["effect"] for taint in node["spec"].get("taints") or ()}
    return not node["spec"].get("unschedulable") and effects <= {"PreferNoSchedule"}


class RealCluster(Attached):
    has_pod_logs = has_small_nodes = pods_start_slowly = pods_use_cpu = schedulers_are_pods = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.log_sources: list[Callable[[], dict[str, str]]] = []  # of what was installed in it
        self._flavored: set[str | None] = set()

    def _sign_in(self) -> None:
        self._login = Login(self.kubeconfig, self.site.context, self.folder)
        self.api = self._login.api
        self._started.callback(self.api.close)

    def _refresh_login(self) -> None:
        self._login.refresh()

    def _nodes(self) -> list[Object]:
        found: list[Object] = self.api.request("GET", "/api/v1/nodes")["items"]
        return found

    def _inspect_nodes(self) -> None:
        """Size the queues so that a pod which needs a whole one fits on a node."""
        from kubernetes.utils import parse_quantity

        all_nodes = self._nodes()
        self._flavored = {objects.labels(node).get(flavors.LABEL) for node in all_nodes}
        allocatable = [node["status"]["allocatable"] for node in filter(_takes_any_pod, all_nodes)]
        if not allocatable:
            raise KillpointError("no node of the cluster takes a pod that has no toleration")
        largest = max(allocatable, key=lambda each: parse_quantity(each["cpu"]))
        cpu, memory = (min(parse_quantity(largest[name]) / 2, most) for name, most in _MAX_QUOTA.items())
        self.quota = {"cpu": f"{int(cpu * 1000)}m", "memory": f"{int(memory / 2**20)}Mi"} | self.site.quota

    def flavor_labels(self, flavor: str) -> dict[str, str]:
        """With no node of its own a flavor still has a selector to keep, which any node meets."""
        return flavors.labels(flavor) if flavor in self._flavored else {"kubernetes.io/os": "linux"}

    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        api = self.api.aio
        try:
            pod = await api.get(pod)
            if not (failed and pod["spec"].get("nodeName")):
                # No container can be made to succeed. The kubelet stops one whose pod has a last phase.
                return await status_writes.finish(api, pod, failed=failed)
            # Past its deadline the kubelet kills the containers, and reports how they exited.
            await api.patch(pod, {"spec": {"activeDeadlineSeconds": 1}})
            grace = pod["spec"].get("terminationGracePeriodSeconds", 0)
            deadline = time.monotonic() + polling.PATIENCE_SECONDS + grace
            while not objects.finished(await api.get(pod)):
                if time.monotonic() > deadline:
                    raise KillpointError(f"the kubelet did not end {objects.label(pod)}")
                await asyncio.sleep(_POLL_SECONDS)
                # The kubelet looks at a deadline only when the pod changes, or a minute later.
                await api.patch(
                    pod, {"metadata": {"annotations": {"killpoint.dev/ending": str(int(time.time()))}}}
                )
        except ApiError as error:
            if error.code != 404:
                raise
        return None

    def logs(self) -> dict[str, str]:
        return {name: text for source in self.log_sources for name, text in source().items()}
