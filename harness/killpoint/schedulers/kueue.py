"""Kueue: it admits the Workloads that a subject makes, and those of the integrations that are on."""

import json
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.base import documents, loop
from killpoint.base.errors import Unavailable, UsageError
from killpoint.base.progress import step
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon, free_port, on_free_port, stopped_on_error
from killpoint.clusters.site import Site
from killpoint.kube import objects
from killpoint.kube.api import Object
from killpoint.node import flavors
from killpoint.schedulers import charted
from killpoint.schedulers.base import PROBE, Scheduler
from killpoint.schedulers.hosts import DaemonHost
from killpoint.schedulers.kueue_webhooks import GROUP, NAMESPACE, VERSION, Webhooks

_LOWEST_PRIORITY = -(2**31)


def configuration(site: Site) -> Object:
    """All but its listeners."""
    kinds = ("Workload", "LocalQueue", "ClusterQueue")
    path = site.scheduler_config.get("kueue")
    own = documents.mapping(path) if path else {}
    integrations = own.get("integrations") or {}
    # Kueue reads no frameworks as this one, so it needs its webhooks like any other.
    frameworks = integrations.get("frameworks") or ["batch/job"]
    return {
        "apiVersion": f"config.{GROUP}/{VERSION}",
        "kind": "Configuration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"qps": 1000, "burst": 2000},
        "controller": {"groupKindConcurrency": {f"{kind}.{GROUP}": 5 for kind in kinds}},
        **own,
        "integrations": integrations | {"frameworks": frameworks},
    }


def flavor_name(flavor: str) -> str:
    return f"killpoint-{flavor}"


def _is_active(queue: Object) -> bool:
    return objects.holds(queue, "Active")


def _chart_values(site: Site, quota: Mapping[str, str]) -> Object:
    listeners = {"health": {"healthProbeBindAddress": ":8081"}, "webhook": {"port": 9443}}
    return {
        "controllerManager": {
            "manager": {"image": charted.image_values(site, "kueue"), "resources": charted.SMALL},
            # Trials keep the machine busy, and a slow answer is no reason to restart it.
            "livenessProbe": {"timeoutSeconds": 10},
            "readinessProbe": {"timeoutSeconds": 10, "initialDelaySeconds": 2, "periodSeconds": 2},
        },
        "managerConfig": {"controllerManagerConfigYaml": json.dumps(configuration(site) | listeners)},
    }


def _chart_source(version: str) -> list[str]:
    return [f"https://github.com/kubernetes-sigs/kueue/releases/download/v{version}/kueue-{version}.tgz"]


class KueueProcess(DaemonHost):
    name = "kueue"

    @staticmethod
    def prepare(overrides: Mapping[str, Path], version: str) -> tuple[Path, list[Object]]:
        return programs.find("kueue", overrides, version), programs.manifests("kueue", version)

    def __init__(self, cluster: Cluster, version: str) -> None:
        self._binary, manifests = self.prepare(cluster.site.program, version)
        self.version = programs.version("kueue", cluster.site.program, version)
        self._cluster = cluster
        self._daemon = Daemon("kueue", cluster.folder)
        self._webhooks = Webhooks(cluster.folder, manifests)
        self._port = free_port()
        self._is_registered = False  # the API server looks for its webhooks at that port
        self._is_starting = False

    def definitions(self) -> list[Object]:
        return self._webhooks.crds(self._port)

    def head_start(self) -> None:
        if not self._is_starting:
            self._cluster.create_namespace(NAMESPACE)
            self._cluster.api.apply(self._webhooks.secret())
            self._launch(self._port)

    def install(self) -> None:
        with step(f"Starting Kueue {self.version}", estimate=8), stopped_on_error(self.stop):
            self.head_start()
            self.start()

    def _configuration(self, port: int) -> Object:
        settings = configuration(self._cluster.site)
        return settings | {
            "namespace": NAMESPACE,
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(self._webhooks.folder)},
            # Each of these would listen on every interface.
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": "0"},
            "pprofBindAddress": "0",
            "featureGates": (settings.get("featureGates") or {}) | {"VisibilityOnDemand": False},
        }

    def start(self) -> None:
        with stopped_on_error(self.stop):
            # Keep the port if it can be had: a new one changes the CRDs, which ends every watch on them.
            on_free_port(self._start_on, self._port)

    def _launch(self, port: int) -> None:
        if port != self._port or not self._is_registered:
            self._port, self._is_registered = port, False
            self._cluster.install_crds(self.definitions())
            frameworks = self._configuration(port)["integrations"]["frameworks"]
            for webhooks in self._webhooks.configurations(port, frameworks):
                self._cluster.api.apply(webhooks)
            self._is_registered = True
        config = self._cluster.folder / "kueue.json"
        config.write_text(json.dumps(self._configuration(port)))
        self._daemon.start([self._binary, f"--config={config}", f"--kubeconfig={self._cluster.kubeconfig}"])
        self._is_starting = True

    def _start_on(self, port: int) -> None:
        api = self._cluster.api
        if not self._is_starting:
            self._launch(port)
        self._is_starting = False

        # Making it takes the webhooks, and its status takes the controllers.
        metadata = {"name": "killpoint-canary"}
        canary = {
            "apiVersion": f"{GROUP}/{VERSION}",
            "kind": "ClusterQueue",
            "metadata": metadata,
            "spec": {},
        }
        self._daemon.wait("serve its webhooks", lambda: api.apply(canary))
        self._daemon.wait("activate a ClusterQueue", lambda: _is_active(api.get(canary)))
        api.delete(canary)
        self._daemon.wait("release a ClusterQueue", lambda: not api.delete(canary))


class Kueue(Scheduler):
    name = "kueue"
    processes = KueueProcess
    chart = charted.Chart(NAMESPACE, _chart_source, _chart_values)
    pod_selectors = ("app.kubernetes.io/name=kueue,control-plane=controller-manager",)
    permissions = tuple(
        ("create patch delete", GROUP, kind)
        for kind in ("resourceflavors", "clusterqueues", "localqueues", "workloads")
    )

    def _object(self, kind: str, metadata: Object, spec: Object) -> Object:
        return {"apiVersion": self._api_version, "kind": kind, "metadata": metadata, "spec": spec}

    def _create_shared_objects(self) -> None:
        served = {r.api_version for r in loop.run(self._api.aio.discover()) if r.kind == "ClusterQueue"}
        versions = [version for version in (f"{GROUP}/{VERSION}", f"{GROUP}/v1beta1") if version in served]
        if not versions:
            raise Unavailable(f"the cluster serves no ClusterQueue in {GROUP}/{VERSION} or v1beta1")
        self._api_version = versions[0]
        self.host.wait("take a ResourceFlavor", lambda: all(map(self._provide_flavor, flavors.FLAVORS)))

    def _provide_flavor(self, flavor: str) -> Object:
        spec = {
            "nodeLabels": self._cluster.flavor_labels(flavor),
            "tolerations": [flavors.toleration(flavor)],
        }
        return self._cluster.provide(self._object("ResourceFlavor", {"name": flavor_name(flavor)}, spec))

    def _confirm(self) -> None:
        if self.host.in_cluster:
            self._create_shared_objects()  # which waits until its Service leads to the new pod
        super()._confirm()

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        if flavor not in flavors.FLAVORS:
            raise UsageError(f"there is no flavor {flavor!r}; choose from {', '.join(flavors.FLAVORS)}")
        quota = self._cluster.quota
        quotas = [
            {
                "name": flavor_name(each),
                "resources": [
                    {"name": r, "nominalQuota": q if each == flavor else 0} for r, q in quota.items()
                ],
            }
            for each in flavors.FLAVORS
        ]
        spec = {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": list(quota), "flavors": quotas}],
        }
        shared = self._cluster.create(self._object("ClusterQueue", {"name": name}, spec))
        self._await_active(shared)
        return [shared, *self.share_queue(name, name)]

    def share_queue(self, name: str, namespace: str) -> list[Object]:
        metadata = {"name": name, "namespace": namespace}
        local = self._api.create(self._object("LocalQueue", metadata, {"clusterQueue": name}))
        self._await_active(local)
        return [local]

    def _await_active(self, queue: Object) -> None:
        self.host.wait(f"activate the {objects.label(queue)}", lambda: self._api.reaches(queue, _is_active))

    def probe(self, name: str) -> Object:
        pod_set = {"name": "main", "count": 1, "template": {"spec": self._whole_quota_pod()}}
        # It must find the quota free, not take it by preemption.
        spec = {"queueName": name, "priority": _LOWEST_PRIORITY, "podSets": [pod_set]}
        return self._object("Workload", {"name": PROBE, "namespace": name}, spec)

    def admitted(self, probe: Object) -> bool:
        return objects.holds(probe, "Admitted")


SCHEDULER = Kueue
