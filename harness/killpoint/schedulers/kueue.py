"""Kueue with no job integration: it admits the Workloads that a subject makes."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.api import Object
from killpoint.clusters import flavors
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon, PortTaken, on_free_port, stopped_on_error
from killpoint.errors import UsageError
from killpoint.progress import step
from killpoint.schedulers.kueue_webhooks import GROUP, NAMESPACE, VERSION, Webhooks
from killpoint.schedulers.quota import PROBE, QUOTA, whole_quota_pod

_LOWEST_PRIORITY = -(2**31)


def _object(kind: str, metadata: Object, spec: Object) -> Object:
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": kind, "metadata": metadata, "spec": spec}


def _holds(obj: Object, condition: str) -> bool:
    conditions = obj.get("status", {}).get("conditions", [])
    return any(c["type"] == condition and c["status"] == "True" for c in conditions)


def _config(port: int, certificates: Path) -> Object:
    kinds = ("Workload", "LocalQueue", "ClusterQueue")
    return {
        "apiVersion": f"config.{GROUP}/{VERSION}",
        "kind": "Configuration",
        "namespace": NAMESPACE,
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(certificates)},
        # Each of these three would listen on every interface.
        "metrics": {"bindAddress": "0"},
        "health": {"healthProbeBindAddress": "0"},
        "featureGates": {"VisibilityOnDemand": False},
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"qps": 1000, "burst": 2000},
        "controller": {"groupKindConcurrency": {f"{kind}.{GROUP}": 5 for kind in kinds}},
        "integrations": {"frameworks": []},
    }


class Kueue:
    name = "kueue"

    @staticmethod
    def prepare(overrides: Mapping[str, Path]) -> tuple[Path, list[Object]]:
        return programs.find("kueue", overrides), programs.crds("kueue")

    def __init__(self, cluster: Cluster, overrides: Mapping[str, Path]) -> None:
        self._binary, self._crds = self.prepare(overrides)
        self.version = programs.version("kueue", overrides)
        self._cluster = cluster
        self._daemon = Daemon("kueue", cluster.folder)
        self._webhooks = Webhooks(cluster.folder)
        self._port = 0

    def install(self) -> None:
        api = self._cluster.api
        with step(f"Starting Kueue {self.version}", estimate=8), stopped_on_error(self.stop):
            self._cluster.create_namespace(NAMESPACE)
            api.apply(self._webhooks.secret())
            self.start()
            for flavor in flavors.FLAVORS:
                spec = {"nodeLabels": flavors.labels(flavor), "tolerations": [flavors.toleration(flavor)]}
                api.apply(_object("ResourceFlavor", {"name": flavor}, spec))

    def start(self) -> None:
        credentials = self._cluster.kubeconfig
        with stopped_on_error(self.stop):
            # Keep the port if it can be had: a new one changes the CRDs, which ends every watch on them.
            if self._port:
                with contextlib.suppress(PortTaken):
                    return self._start_on(self._port, credentials)
            return on_free_port(lambda port: self._start_on(port, credentials))

    def _start_on(self, port: int, kubeconfig: Path) -> None:
        api = self._cluster.api
        if port != self._port:
            self._cluster.install_crds([self._webhooks.with_conversion(crd, port) for crd in self._crds])
            for configuration in self._webhooks.configurations(port):
                api.apply(configuration)
            self._port = port
        config = self._cluster.folder / "kueue.json"
        config.write_text(json.dumps(_config(port, self._webhooks.folder)))
        self._daemon.start([self._binary, f"--config={config}", f"--kubeconfig={kubeconfig}"])

        # Making it takes the webhooks, and its status takes the controllers.
        canary = _object("ClusterQueue", {"name": "killpoint-canary"}, {})
        self._daemon.wait("serve its webhooks", lambda: api.apply(canary))
        self._await_active(canary)
        api.delete(canary)
        self._daemon.wait("release a ClusterQueue", lambda: not api.delete(canary))

    def stop(self) -> None:
        self._daemon.stop()

    def trouble(self) -> str | None:
        return self._daemon.trouble()

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        if flavor not in flavors.FLAVORS:
            raise UsageError(f"there is no flavor {flavor!r}; choose from {', '.join(flavors.FLAVORS)}")
        quotas = [
            {
                "name": each,
                "resources": [
                    {"name": r, "nominalQuota": q if each == flavor else 0} for r, q in QUOTA.items()
                ],
            }
            for each in flavors.FLAVORS
        ]
        spec = {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": list(QUOTA), "flavors": quotas}],
        }
        api = self._cluster.api
        shared = api.create(_object("ClusterQueue", {"name": name}, spec))
        self._await_active(shared)
        local = api.create(_object("LocalQueue", {"name": name, "namespace": name}, {"clusterQueue": name}))
        self._await_active(local)
        return [shared, local]

    def _await_active(self, queue: Object) -> None:
        self._daemon.wait(
            f"activate the {queue['kind']} {queue['metadata']['name']}",
            lambda: _holds(self._cluster.api.get(queue), "Active"),
        )

    def probe(self, name: str) -> Object:
        pod_set = {"name": "main", "count": 1, "template": {"spec": whole_quota_pod()}}
        # It must find the quota free, not take it by preemption.
        spec = {"queueName": name, "priority": _LOWEST_PRIORITY, "podSets": [pod_set]}
        return _object("Workload", {"name": PROBE, "namespace": name}, spec)

    def admitted(self, probe: Object) -> bool:
        return _holds(probe, "Admitted")
