"""YuniKorn, unmodified, but kept from opening its REST server, which would be open to the network."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.api import Object
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon, stopped_on_error
from killpoint.errors import Unavailable
from killpoint.progress import step
from killpoint.schedulers.quota import PROBE, QUOTA, whole_quota_pod

DEAFEN = (sys.executable, "-I", "-S", str(Path(__file__).with_name("deafen.py")))

_NAMESPACE = "yunikorn"
# A queue comes into being with its first pod, and takes its quota from the template.
_PARTITION = {
    "name": "default",
    "placementrules": [
        {"name": "provided", "create": True},
        {"name": "tag", "value": "namespace", "create": True},
    ],
    "queues": [
        {
            "name": "root",
            "parent": True,
            "submitacl": "*",
            "childtemplate": {"resources": {"max": {"vcore": QUOTA["cpu"], "memory": QUOTA["memory"]}}},
        }
    ],
}
_CONFIG = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "yunikorn-configs", "namespace": _NAMESPACE},
    "data": {"queues.yaml": json.dumps({"partitions": [_PARTITION]}), "service.schedulingInterval": "50ms"},
}


class YuniKorn:
    name = "yunikorn"

    @staticmethod
    def prepare(overrides: Mapping[str, Path]) -> Path:
        trial = subprocess.run(DEAFEN, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if trial.returncode != 0:
            reason = trial.stderr.strip().rpartition("\n")[2] or f"status {trial.returncode}"
            raise Unavailable(
                f"YuniKorn would listen on every interface, and killpoint cannot prevent it here ({reason}). "
                "Use a Linux that allows seccomp filters, or leave YuniKorn out with `--with`."
            )
        return programs.find("yunikorn", overrides)

    def __init__(self, cluster: Cluster, overrides: Mapping[str, Path]) -> None:
        self.command = [*DEAFEN, str(self.prepare(overrides))]
        self.env = {"NAMESPACE": _NAMESPACE}
        self.version = programs.version("yunikorn", overrides)
        self._cluster = cluster
        self._daemon = Daemon("yunikorn", cluster.folder)

    def install(self) -> None:
        with step(f"Starting YuniKorn {self.version}", estimate=2):
            self._cluster.create_namespace(_NAMESPACE)
            self._cluster.api.apply(_CONFIG)
            self.start()

    def start(self) -> None:
        with stopped_on_error(self.stop):
            self._daemon.start(self.command, self.env | {"KUBECONFIG": str(self._cluster.kubeconfig)})
            self._daemon.wait("become ready", lambda: "scheduler state initialized" in self._daemon.log())

    def stop(self) -> None:
        self._daemon.stop()

    def trouble(self) -> str | None:
        return self._daemon.trouble()

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        return []

    def probe(self, name: str) -> Object:
        labels = {"yunikorn.apache.org/app-id": f"{PROBE}-{name}", "yunikorn.apache.org/queue": name}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": PROBE, "namespace": name, "labels": labels},
            "spec": {**whole_quota_pod(), "schedulerName": "yunikorn"},
        }

    def admitted(self, probe: Object) -> bool:
        return bool(probe["spec"].get("nodeName"))
