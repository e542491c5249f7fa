"""YuniKorn. As a process it is kept from opening its REST server, which would be open to the network."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.base import documents
from killpoint.base.errors import Unavailable
from killpoint.base.progress import step
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon, stopped_on_error
from killpoint.clusters.run_marker import namespace
from killpoint.clusters.site import Site
from killpoint.kube.api import Object
from killpoint.schedulers import charted
from killpoint.schedulers.base import PROBE, Scheduler
from killpoint.schedulers.hosts import Copy, DaemonHost

NO_LISTEN = (sys.executable, "-I", "-S", str(Path(__file__).with_name("no_listen.py")))

_NAMESPACE = "yunikorn"
_ENV = {"NAMESPACE": _NAMESPACE}


def configuration(site: Site, quota: Mapping[str, str]) -> dict[str, str]:
    """A queue comes into being with its first pod, and takes its quota from the template."""
    template = {"resources": {"max": {"vcore": quota["cpu"], "memory": quota["memory"]}}}
    partition = {
        "name": "default",
        "placementrules": [
            {"name": "provided", "create": True},
            {"name": "tag", "value": "namespace", "create": True},
        ],
        "queues": [{"name": "root", "parent": True, "submitacl": "*", "childtemplate": template}],
    }
    own = site.scheduler_config.get("yunikorn")
    queues = documents.mapping(own) if own else {"partitions": [partition]}
    return {"queues.yaml": json.dumps(queues), "service.schedulingInterval": "50ms"}


def _chart_values(site: Site, quota: Mapping[str, str]) -> Object:
    return {
        "embedAdmissionController": False,  # it would take over every pod
        "enableWebService": False,
        "image": charted.image_values(site, "yunikorn"),
        "resources": charted.SMALL,
        "yunikornDefaults": configuration(site, quota),
    }


class YuniKornProcess(DaemonHost):
    name = "yunikorn"

    @staticmethod
    def prepare(overrides: Mapping[str, Path], version: str) -> Path:
        check = subprocess.run(NO_LISTEN, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if check.returncode != 0:
            reason = check.stderr.strip().rpartition("\n")[2] or f"status {check.returncode}"
            raise Unavailable(
                f"YuniKorn would listen on every interface, and killpoint cannot prevent it here ({reason}). "
                "Use a Linux that allows seccomp filters, or leave YuniKorn out with `--with`."
            )
        return programs.find("yunikorn", overrides, version)

    def __init__(self, cluster: Cluster, version: str) -> None:
        self._command = [*NO_LISTEN, str(self.prepare(cluster.site.program, version))]
        self.version = programs.version("yunikorn", cluster.site.program, version)
        self.stock_config = "yunikorn" not in cluster.site.scheduler_config
        self._cluster = cluster
        self._daemon = Daemon("yunikorn", cluster.folder)

    def install(self) -> None:
        with step(f"Starting YuniKorn {self.version}", estimate=2):
            self._cluster.create_namespace(_NAMESPACE)
            metadata = {"name": "yunikorn-configs", "namespace": _NAMESPACE}
            data = configuration(self._cluster.site, self._cluster.quota)
            self._cluster.api.apply(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
            )
            self.start()

    def start(self) -> None:
        with stopped_on_error(self.stop):
            self._daemon.start(self._command, _ENV | {"KUBECONFIG": str(self._cluster.kubeconfig)})
            self._daemon.wait("become ready", lambda: "scheduler state initialized" in self._daemon.log())

    def copy(self) -> Copy:
        return self._command, _ENV


class YuniKorn(Scheduler):
    name = "yunikorn"
    processes = YuniKornProcess
    chart = charted.Chart(
        "yunikorn",
        charted.from_repository("yunikorn", "https://apache.github.io/yunikorn-release"),
        _chart_values,
    )
    pod_selectors = ("app=yunikorn,component=yunikorn-scheduler",)

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        # Where the template is not this run's, the namespace gives a new queue its quota.
        if self._cluster.lasting or not self.host.stock_config:
            quota = {"yunikorn.apache.org/namespace.quota": json.dumps(self._cluster.quota)}
            self._api.patch(namespace(name), {"metadata": {"annotations": quota}})
        return []

    def probe(self, name: str) -> Object:
        labels = {"yunikorn.apache.org/app-id": f"{PROBE}-{name}", "yunikorn.apache.org/queue": name}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": PROBE, "namespace": name, "labels": labels},
            "spec": {**self._whole_quota_pod(), "schedulerName": "yunikorn"},
        }

    def admitted(self, probe: Object) -> bool:
        return bool(probe["spec"].get("nodeName"))


SCHEDULER = YuniKorn
