"""What the rest of killpoint needs from a scheduler, wherever it runs."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence

from killpoint.clusters.base import Cluster
from killpoint.clusters.existing import Permission
from killpoint.kube.api import Object
from killpoint.node.flavors import FLAVORS
from killpoint.schedulers.charted import Chart
from killpoint.schedulers.hosts import Host, ProcessHost

PROBE = "killpoint-probe"


class Scheduler(ABC):
    name: str
    processes: type[ProcessHost]  # how it runs beside the local cluster
    chart: Chart  # how it is installed in kind
    pod_selectors: Sequence[str]  # one for each Deployment of its chart. The first has its version
    permissions: Sequence[Permission] = ()  # that `create_queue` and `probe` need in a user's cluster

    def __init__(self, cluster: Cluster, host: Host) -> None:
        self.host = host
        self._cluster = cluster
        self._api = cluster.api

    @property
    def version(self) -> str:
        return self.host.version

    def install(self) -> None:
        """Return once it works."""
        self.host.install()
        self._create_shared_objects()
        self._confirm()

    def start(self) -> None:
        self.host.start()
        self._confirm()

    def stop(self) -> None:
        self.host.stop()

    def restart(self) -> None:
        self.host.restart()
        self._confirm()

    def trouble(self) -> str | None:
        return self.host.trouble()

    @abstractmethod
    def create_queue(self, name: str, flavor: str) -> list[Object]:
        """Make the queue `name` for the namespace `name`, and wait until it takes work.

        Only `flavor` has quota, where the scheduler knows flavors. Returns what it made, to be
        deleted in reverse order.
        """

    def share_queue(self, name: str, namespace: str) -> list[Object]:
        """Let the jobs of another namespace use the queue `name`. Returns what that took."""
        return []

    @abstractmethod
    def probe(self, name: str) -> Object:
        """The manifest of a second job that needs the whole quota of the queue `name`."""

    @abstractmethod
    def admitted(self, probe: Object) -> bool:
        """Whether this version of a probe shows that it was given the quota."""

    def _create_shared_objects(self) -> None:  # noqa: B027
        """Make what all its queues need."""

    def _whole_quota_pod(self) -> Object:
        resources = {"requests": dict(self._cluster.quota)}
        # Being placed is all that it is for.
        container = {"name": "probe", "image": "probe", "imagePullPolicy": "Never", "resources": resources}
        return {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [container]}

    def _confirm(self) -> None:
        """A pod is ready before its scheduler works, so that has to admit a job."""
        if not self.host.in_cluster:
            return
        name = f"kp-{secrets.token_hex(4)}"
        self._cluster.create_namespace(name)
        made = self.create_queue(name, FLAVORS[0])
        made.append(probe := self._api.create(self.probe(name)))
        self.host.wait(
            "admit a job that needs a whole queue (see --quota)", lambda: self.admitted(self._api.get(probe))
        )
        for obj in reversed(made):
            self._api.delete(obj, now=True)
        self._cluster.release_namespace(name)
