"""Runs killpoint-reference as a user would, and looks at one namespace."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import yaml
from command import until

from killpoint.base import loop
from killpoint.base.errors import ApiError

PROGRAM = Path(sys.executable).with_name("killpoint-reference")
FIXTURES = Path(__file__).parents[2] / "fixtures" / "reference"
GROUP = "reference.killpoint.dev"
VERSIONS = {
    "Application": f"{GROUP}/v1",
    "Cluster": f"{GROUP}/v1",
    "ClusterQueue": "kueue.x-k8s.io/v1beta2",
    "LocalQueue": "kueue.x-k8s.io/v1beta2",
    "PodGroup": "scheduling.volcano.sh/v1beta1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ResourceFlavor": "kueue.x-k8s.io/v1beta2",
    "StatefulSet": "apps/v1",
    "Workload": "kueue.x-k8s.io/v1beta2",
}


def run(*arguments, kubeconfig):
    env = {**os.environ, "KUBECONFIG": str(kubeconfig)}
    return subprocess.run([PROGRAM, *arguments], env=env, capture_output=True, text=True, timeout=60)


def names(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)


def uids(objects):
    return sorted(obj["metadata"]["uid"] for obj in objects)


class Space:
    def __init__(self, cluster, name):
        self.cluster = cluster
        self.api = cluster.api
        self.name = name

    def install_kinds(self):
        if not any(r.group == GROUP for r in loop.run(self.api.aio.discover())):
            self.cluster.install_crds(list(yaml.safe_load_all((FIXTURES / "crds.yaml").read_text())))

    def run(self, *arguments):
        return run(*arguments, "--namespace", self.name, kubeconfig=self.cluster.kubeconfig)

    @contextlib.contextmanager
    def running(self, *arguments):
        env = {**os.environ, "KUBECONFIG": str(self.cluster.kubeconfig)}
        with subprocess.Popen([PROGRAM, *arguments, "--namespace", self.name], env=env) as process:
            try:
                yield process
            finally:
                process.kill()

    def manifest(self, kind, name, metadata=None, **fields):
        metadata = {"name": name, "namespace": self.name, **(metadata or {})}
        return {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}

    def create(self, kind, name, metadata=None, **fields):
        return self.api.create(self.manifest(kind, name, metadata, **fields))

    def get(self, kind, name):
        try:
            return self.api.get(self.manifest(kind, name))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def status(self, kind, name):
        return (self.get(kind, name) or {}).get("status", {})

    def reaches(self, kind, name, phase):
        until(lambda: self.status(kind, name).get("phase") == phase)
        return self.get(kind, name)

    def items(self, kind, selector=f"{GROUP}/app-id"):
        resource = self.api.resource(VERSIONS.get(kind, "v1"), kind)
        items = self.api.request("GET", f"{resource.path(self.name)}?labelSelector={selector}")["items"]
        return [{"apiVersion": resource.api_version, "kind": kind, **item} for item in items]

    def pods(self, role):
        return self.items("Pod", f"{GROUP}/role={role}")

    def everything(self):
        return [obj for kind in ("Pod", "ConfigMap", "Service") for obj in self.items(kind)]

    def template(self):
        return yaml.safe_load(self.get("ConfigMap", "pi-template")["data"]["executor.json"])

    def add_executor(self, name):
        """What a real driver would do."""
        driver, pod = self.get("Pod", "pi-driver"), self.template()
        owner = {"apiVersion": "v1", "kind": "Pod", "name": "pi-driver", "uid": driver["metadata"]["uid"]}
        return self.create("Pod", name, {**pod["metadata"], "ownerReferences": [owner]}, spec=pod["spec"])

    def end_driver(self, *, failed):
        loop.run(self.cluster.finish_pod(self.reaches("Pod", "pi-driver", "Running"), failed=failed))

    def forbid(self, kind):
        """Have the API server itself refuse this kind with 403. Returns the quota that does it."""
        path = self.api.resource("v1", kind).path(self.name)
        limit = {f"count/{kind.lower()}s": "0"}
        quota = self.create("ResourceQuota", "forbid", spec={"hard": limit})
        self.api.patch(quota, {"status": {"hard": limit, "used": limit}}, "status")
        specs = {"Service": {"clusterIP": "None"}, "Pod": {"containers": [{"name": "c", "image": "c"}]}}

        def refused():
            try:
                self.api.request("POST", f"{path}?dryRun=All", self.manifest(kind, "c", spec=specs.get(kind)))
            except ApiError as error:
                return error.code == 403
            return False

        until(refused)
        return quota
