"""Volcano: its scheduler with its default plugins, and the controllers for queues and PodGroups."""

import json
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.base.progress import step
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon, stopped_on_error
from killpoint.clusters.site import Site
from killpoint.kube.api import Object
from killpoint.schedulers import charted
from killpoint.schedulers.base import PROBE, Scheduler
from killpoint.schedulers.hosts import ProcessHost

_API = "scheduling.volcano.sh/v1beta1"
_PROGRAMS = ("volcano", "volcano-controller-manager")
_TIERS = (("priority", "gang", "conformance"), ("overcommit", "drf", "predicates", "proportion", "nodeorder"))
_CONFIG = {
    "actions": "enqueue, allocate, backfill",
    "tiers": [{"plugins": [{"name": plugin} for plugin in tier]} for tier in _TIERS],
}


def configuration(site: Site) -> str:
    own = site.scheduler_config.get("volcano")
    return json.dumps(documents.mapping(own) if own else _CONFIG)


def _is_open(queue: Object) -> bool:
    return bool(queue.get("status", {}).get("state") == "Open")


def _is_admitted(group: Object) -> bool:
    return group.get("status", {}).get("phase") in ("Inqueue", "Running")


def _chart_values(site: Site, quota: Mapping[str, str]) -> Object:
    basic: Object = {"image_pull_policy": "IfNotPresent"}
    registries = set()
    for name, key in (("volcano", "scheduler"), ("volcano-controller-manager", "controller")):
        registry = ""
        if name in site.image:
            repository, basic[f"{key}_image_tag_version"] = charted.split_image(site.image[name])
            first, _, rest = repository.partition("/")
            if rest and ("." in first or ":" in first or first == "localhost"):
                basic["image_registry"] = registry = first
                repository = rest
            basic[f"{key}_image_name"] = repository if rest else f"library/{repository}"
        registries.add(registry)
    if len(registries) > 1:
        raise UsageError("--image: Volcano's chart takes both of its images from one registry")
    custom = {
        "admission_enable": False,
        "scheduler_config_override": configuration(site),
        "scheduler_schedule_period": "100ms",
        "scheduler_log_level": 2,
        "controller_log_level": 2,
    }
    return {"basic": basic, "custom": custom}


class VolcanoProcesses(ProcessHost):
    name = "volcano"

    @staticmethod
    def prepare(overrides: Mapping[str, Path], version: str) -> tuple[list[Path], list[Object]]:
        binaries = [programs.find(name, overrides, version) for name in _PROGRAMS]
        return binaries, programs.manifests("volcano", version)

    def __init__(self, cluster: Cluster, version: str) -> None:
        overrides = cluster.site.program
        self._binaries, self._crds = self.prepare(overrides, version)
        self.version = (
            "custom" if overrides.keys() & _PROGRAMS else programs.version("volcano", version=version)
        )
        self._cluster = cluster
        self._scheduler, self._controllers = (Daemon(name, cluster.folder) for name in _PROGRAMS)

    def definitions(self) -> list[Object]:
        return self._crds

    def install(self) -> None:
        api = self._cluster.api
        with step(f"Starting Volcano {self.version}", estimate=4), stopped_on_error(self.stop):
            self._cluster.install_crds(self._crds)
            self.start()
            default = {"apiVersion": _API, "kind": "Queue", "metadata": {"name": "default"}}
            self._controllers.wait("open the queue default", lambda: _is_open(api.get(default)))
            metadata = {"generateName": "killpoint-canary-", "namespace": "kube-system"}
            spec = {"queue": "default", "minMember": 1}
            canary = api.create({"apiVersion": _API, "kind": "PodGroup", "metadata": metadata, "spec": spec})
            self._scheduler.wait("admit a PodGroup", lambda: _is_admitted(api.get(canary)))
            api.delete(canary)

    def start(self) -> None:
        # Their metrics and health servers are off unless asked for.
        shared = [
            f"--kubeconfig={self._cluster.kubeconfig}",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        ]
        # In a folder of its own, because Volcano reloads it whenever anything beside it changes.
        config = self._cluster.folder / "volcano" / "scheduler.json"
        config.parent.mkdir(exist_ok=True)
        config.write_text(configuration(self._cluster.site))
        own = [f"--scheduler-conf={config}", "--schedule-period=250ms", "--cache-dump-dir=.", "-v=2"]
        scheduler, controllers = self._binaries
        with stopped_on_error(self.stop):
            self._controllers.start([controllers, *shared, "--controllers=pg-controller,queue-controller"])
            # "." is the cluster's folder. Its full path could be too long for a socket.
            self._scheduler.start([scheduler, *shared, *own], {"DEBUG_SOCKET_DIR": "."})
            self._scheduler.wait(
                "become ready",
                lambda: "Scheduler completes Initialization" in self._scheduler.log(),
                self._controllers,
            )

    def stop(self) -> None:
        self._scheduler.stop()
        self._controllers.stop()

    def trouble(self) -> str | None:
        return self._scheduler.trouble() or self._controllers.trouble()

    def evidence(self) -> str:
        return self._scheduler.tail()


class Volcano(Scheduler):
    name = "volcano"
    processes = VolcanoProcesses
    chart = charted.Chart(
        "volcano-system",
        charted.from_repository("volcano", "https://volcano-sh.github.io/helm-charts"),
        _chart_values,
    )
    pod_selectors = ("app=volcano-scheduler", "app=volcano-controller")
    permissions = tuple(("create delete", "scheduling.volcano.sh", kind) for kind in ("queues", "podgroups"))

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        spec = {"weight": 1, "capability": self._cluster.quota}
        queue = self._cluster.create(
            {"apiVersion": _API, "kind": "Queue", "metadata": {"name": name}, "spec": spec}
        )
        self.host.wait(f"open the queue {name}", lambda: self._api.reaches(queue, _is_open))
        return [queue]

    def probe(self, name: str) -> Object:
        return {
            "apiVersion": _API,
            "kind": "PodGroup",
            "metadata": {"name": PROBE, "namespace": name},
            "spec": {"queue": name, "minMember": 1, "minResources": dict(self._cluster.quota)},
        }

    def admitted(self, probe: Object) -> bool:
        return _is_admitted(probe)


SCHEDULER = Volcano
