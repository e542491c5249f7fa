"""The local cluster: private, on loopback, with nodes that behave, and gone when its owner is."""

import itertools
import socket
import ssl
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
from command import until

from killpoint import programs
from killpoint.base import loop
from killpoint.base.errors import ApiError, KillpointError, UsageError
from killpoint.clusters import daemon
from killpoint.clusters.local import LocalCluster
from killpoint.clusters.site import Site
from killpoint.node import flavors

serials = itertools.count()
CONTAINERS = [{"name": "main", "image": "one"}]


def working_in(folder):
    """The living processes of the clusters in or under this folder."""
    return [p for p in psutil.process_iter(["cwd", "name"]) if (p.info["cwd"] or "").startswith(str(folder))]


def crd(plural, kind):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.test.killpoint.dev"},
        "spec": {
            "group": "test.killpoint.dev",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def local():
    cluster = LocalCluster()
    cluster.start([crd("earlies", "Early")])
    yield cluster
    cluster.stop()


class Space:
    """A namespace of its own for a test."""

    def __init__(self, cluster):
        self.api = cluster.api
        self.name = f"test-{next(serials)}"
        cluster.create_namespace(self.name)

    def pod(self, metadata=None, **spec):
        metadata = {"name": f"pod-{next(serials)}", "namespace": self.name, **(metadata or {})}
        spec = {"containers": CONTAINERS, **spec}
        return self.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def running(self, pod):
        return until(lambda: (now := self.api.get(pod))["status"]["phase"] == "Running" and now)

    def gone(self, obj):
        try:
            self.api.get(obj)
        except ApiError as error:
            return error.code == 404
        return False


@pytest.fixture
def space(local):
    return Space(local)


@pytest.fixture
def own_tmp(tmp_path, monkeypatch):
    """Clusters go in a folder whose path is too long for a Unix socket."""
    folder = tmp_path / ("deep" * 30)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def test_it_reports_its_versions_and_no_trouble(local):
    assert local.components == {"kubernetes": programs.version("kube-apiserver"), "etcd": "3.4.16"}
    assert local.trouble() is None


def test_its_only_listener_is_the_api_server_on_loopback(local):
    parts = working_in(local.folder)
    assert len(parts) == 8  # four programs, each under its subreaper
    listeners = [
        (part.info["name"], connection.laddr.ip)
        for part in parts
        for connection in part.net_connections("inet")
        if not connection.raddr
    ]
    assert listeners == [("kube-apiserver", "127.0.0.1")]


def test_credentials_are_private_and_required(local):
    assert local.folder.stat().st_mode & 0o777 == 0o700
    secrets = [local.kubeconfig, local.folder / "tokens.csv", *local.folder.glob("*.key")]
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600] * 4
    token = local.api.aio.headers["Authorization"].removeprefix("Bearer ")
    assert not [part for part in working_in(local.folder) if token in " ".join(part.cmdline())]

    strict = ssl.create_default_context(cafile=local.folder / "ca.crt")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=strict)
    )
    with pytest.raises(urllib.error.HTTPError, match="401"):
        opener.open(local.api.aio.server + "/version")


def test_kubectl_works_with_the_kubeconfig(local, tmp_path):
    kubectl = [programs.find("kubectl", {}), f"--kubeconfig={local.kubeconfig}", f"--cache-dir={tmp_path}"]
    table = subprocess.check_output([*kubectl, "get", "nodes", "--no-headers"], text=True)
    assert [line.split()[1] for line in table.splitlines()] == ["Ready"] * 4


def test_a_pod_runs_and_its_deletion_finishes(space):
    pod = space.running(space.pod(initContainers=[{"name": "init", "image": "one"}]))
    holding = {c["type"] for c in pod["status"]["conditions"] if c["status"] == "True"}
    assert {"PodScheduled", "Ready"} <= holding
    assert pod["status"]["containerStatuses"][0]["ready"]
    assert pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 0
    space.api.delete(pod)
    until(lambda: space.gone(pod), seconds=10)  # well within the 30 s of grace


def test_a_finalizer_is_kept(space):
    pod = space.running(space.pod({"finalizers": ["killpoint.dev/hold"]}))
    space.api.delete(pod)
    until(lambda: space.api.get(pod)["metadata"]["deletionGracePeriodSeconds"] == 0)
    held = space.api.get(pod)
    assert (held["metadata"]["finalizers"], held["status"]["phase"]) == (["killpoint.dev/hold"], "Failed")
    space.api.patch(pod, {"metadata": {"finalizers": None}})
    until(lambda: space.gone(pod))


@pytest.mark.parametrize(("failed", "phase", "code"), [(True, "Failed", 1), (False, "Succeeded", 0)])
def test_a_finished_pod_stays_finished(local, space, failed, phase, code):
    # Born bound, so that finishing races with the node's own "Running".
    pods = []
    for _ in range(10):
        pods.append(space.pod(nodeName="node-1"))
        loop.run(local.finish_pod(pods[-1], failed=failed))
    loop.run(local.finish_pod(pods[0], failed=not failed))
    space.running(space.pod())  # the nodes have now seen all of the above
    for status in (space.api.get(pod)["status"] for pod in pods):
        assert status["phase"] == phase
        assert status["containerStatuses"][0]["state"]["terminated"]["exitCode"] == code


def test_finishing_an_unbound_a_missing_and_a_replaced_pod(local, space):
    gated = space.pod({"name": "same"}, schedulingGates=[{"name": "killpoint.dev/gate"}])
    loop.run(local.finish_pod(gated, failed=True))
    assert space.api.get(gated)["status"]["phase"] == "Failed"
    space.api.delete(gated)
    loop.run(local.finish_pod(gated, failed=True))
    namesake = space.running(space.pod({"name": "same"}))
    loop.run(local.finish_pod(gated, failed=True))
    assert space.api.get(namesake)["status"]["phase"] == "Running"


@pytest.mark.parametrize("flavor", flavors.FLAVORS)
def test_a_flavors_node_takes_only_pods_that_tolerate_it(space, flavor):
    selector = flavors.labels(flavor)
    intolerant = space.pod(nodeSelector=selector)
    tolerant = space.pod(nodeSelector=selector, tolerations=[flavors.toleration(flavor)])
    assert space.running(tolerant)["spec"]["nodeName"] == f"node-{flavor}"
    [condition] = until(lambda: space.api.get(intolerant)["status"].get("conditions"))
    assert "untolerated taint" in condition["message"]


def test_a_statefulset_rolls(space):
    labels = {"app": "rolling"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
    workers = space.api.create(
        {
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "workers", "namespace": space.name},
            "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template},
        }
    )

    def images():
        pods = space.api.request("GET", f"/api/v1/namespaces/{space.name}/pods")["items"]
        return [c["image"] for pod in pods for c in pod["status"].get("containerStatuses", []) if c["ready"]]

    until(lambda: images() == ["one", "one"])
    space.api.patch(
        workers, {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "two"}]}}}}
    )
    until(lambda: images() == ["two", "two"])


def test_nodes_catch_up_after_their_watch_breaks(local, space):
    async def break_connections():
        for connection in list(local.api.aio.session.connector._acquired):
            connection.transport.abort()
            return True
        return False

    until(lambda: loop.run(break_connections()))
    assert space.running(space.pod())["spec"]["nodeName"] in ("node-1", "node-2")
    assert local.trouble() is None


@pytest.mark.parametrize("kind", ["Early", "Late"])
def test_custom_kinds_are_collected_at_once(local, space, kind):
    if kind == "Late":
        local.install_crds([crd("lates", "Late")])
    owner = space.pod()
    reference = {"apiVersion": "v1", "kind": "Pod", **{k: owner["metadata"][k] for k in ("name", "uid")}}
    metadata = {"name": "owned", "namespace": space.name, "ownerReferences": [reference]}
    owned = space.api.create({"apiVersion": "test.killpoint.dev/v1", "kind": kind, "metadata": metadata})
    space.api.delete(owner)
    until(lambda: space.gone(owned), seconds=10)


@pytest.mark.parametrize("spoil", [{"scope": "Nowhere"}, {"colour": "red"}])
def test_an_invalid_crd_is_a_usage_error(local, spoil):
    broken = crd("brokens", "Broken")
    broken["spec"] |= spoil
    with pytest.raises(UsageError, match=r"the CRD brokens\.test\.killpoint\.dev was refused"):
        local.install_crds([broken])


def test_a_port_in_use_is_one_clear_error(own_tmp):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(KillpointError, match=f"cannot use port {port}: Address already in use"):
            LocalCluster(Site(port=port)).start()
    assert list(own_tmp.iterdir()) == []


def test_a_failed_start_names_the_part_and_leaves_nothing(own_tmp, tmp_path):
    broken = tmp_path / "broken"
    broken.write_text("#!/bin/sh\necho no such flag\nexit 2\n")
    broken.chmod(0o700)
    with pytest.raises(KillpointError, match=r"kube-apiserver exited with status 2.*\n +no such flag"):
        LocalCluster(Site(program={"kube-apiserver": broken})).start()
    assert working_in(own_tmp) == list(own_tmp.iterdir()) == []


def test_it_survives_a_lost_port_then_reports_a_dead_part_and_stops(own_tmp, monkeypatch):
    cluster = LocalCluster()
    with socket.socket() as rival:
        rival.bind(("127.0.0.1", 0))
        ports = [daemon.free_port(), rival.getsockname()[1]]
        monkeypatch.setattr(daemon, "free_port", ports.pop)
        cluster.start()
    try:
        assert ports == []
        next(part for part in working_in(own_tmp) if part.info["name"] == "kube-scheduler").kill()
        assert until(cluster.trouble).startswith("kube-scheduler was killed by signal 9. Its log ends:")
    finally:
        cluster.stop()
    cluster.stop()
    assert working_in(own_tmp) == list(own_tmp.iterdir()) == []


def test_sigkill_of_its_owner_leaves_no_process_and_no_folder(own_tmp):
    port = daemon.free_port()
    script = (
        "import sys; from killpoint.clusters.local import LocalCluster, Site\n"
        f"c = LocalCluster(Site(port={port})); c.start()\n"
        "print(c.api.aio.server, c.folder, sep='\\n', flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as owner:
        assert owner.stdout.readline() == f"https://127.0.0.1:{port}\n"
        folder = Path(owner.stdout.readline().strip())
        assert len(working_in(folder)) == 8
        owner.kill()
    until(lambda: not working_in(own_tmp) and not folder.exists())
