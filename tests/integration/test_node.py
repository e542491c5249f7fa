"""What a client can see the simulated kubelet, the provisioner and the autoscaler do."""

import socket
import subprocess
import time

import pytest
from command import until

from killpoint import programs
from killpoint.base import loop
from killpoint.kube import objects
from killpoint.node import flavors, runtime

MAIN = {"name": "main", "image": "one"}


@pytest.fixture
def make(cluster, namespace):
    def make(kind, name, api_version="v1", metadata=None, **fields):
        metadata = {"name": name, "namespace": namespace, **(metadata or {})}
        return cluster.api.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})

    return make


@pytest.fixture
def pod(make):
    return lambda name="pod", metadata=None, **spec: make(
        "Pod", name, metadata=metadata, spec={"containers": [MAIN], **spec}
    )


@pytest.fixture
def once(cluster):
    """The object, once something holds of it."""
    return lambda obj, holds: until(lambda: holds(now := cluster.api.get(obj)) and now)


@pytest.fixture
def kubectl(cluster, namespace, tmp_path):
    start = [programs.find("kubectl"), f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={tmp_path}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return lambda *words: subprocess.Popen([*start, "-n", namespace, *words], **pipes)


def is_ready(pod):
    return objects.holds(pod, "Ready")


def waiting(pod):
    return next((c["state"].get("waiting") for c in pod["status"].get("containerStatuses", ())), None)


def test_a_pod_goes_through_its_stages(cluster, namespace, pod):
    made = pod()

    async def stages():
        seen = []
        async for event, now in cluster.api.aio.watch(f"/api/v1/namespaces/{namespace}/pods", "0"):
            for container in now.get("status", {}).get("containerStatuses", ()):
                seen.append((objects.phase(now), *container["state"], "podIP" in now["status"]))
            if is_ready(now) and not objects.terminating(now):
                await cluster.api.aio.delete(made)
            if event == "DELETED":
                return list(dict.fromkeys(seen))
        return None

    *before, running, ended = loop.run(stages())
    assert before in ([], [("Pending", "waiting", False)])  # the watch may open after the first
    assert (running, ended) == (("Running", "running", True), ("Failed", "terminated", True))


def test_no_address_can_be_dialled_and_a_service_has_endpoints(cluster, namespace, make, pod, once):
    status = once(pod(metadata={"labels": {"app": "head"}}), is_ready)["status"]
    service = make("Service", "head", spec={"selector": {"app": "head"}, "ports": [{"port": 80}]})
    [made] = until(lambda: cluster.api.request("GET", f"/api/v1/namespaces/{namespace}/endpoints")["items"])
    endpoints = once(
        {**made, "apiVersion": "v1", "kind": "Endpoints"},
        lambda now: now.get("subsets", [{}])[0].get("addresses"),
    )
    assert endpoints["subsets"][0]["addresses"][0]["ip"] == status["podIP"]
    assert service["spec"]["clusterIP"].startswith("127.") and status["hostIP"].startswith("127.")
    assert 224 <= socket.inet_aton(status["podIP"])[0] < 240


def test_a_pod_waits_for_what_it_mounts_and_for_its_variables(cluster, namespace, make, pod, once):
    variable = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    mounts = [{"name": "c", "mountPath": "/c"}, {"name": "o", "mountPath": "/o"}]
    made = pod(
        containers=[MAIN | {"volumeMounts": mounts, "env": [variable]}],
        volumes=[
            {"name": "c", "configMap": {"name": "settings"}},
            {"name": "o", "secret": {"secretName": "optional", "optional": True}},
            {"name": "unmounted", "configMap": {"name": "unused"}},
        ],
    )
    events = f"/api/v1/namespaces/{namespace}/events?fieldSelector=reason=FailedMount"
    [event] = until(lambda: cluster.api.request("GET", events)["items"])
    assert event["message"] == 'configmap "settings" not found'
    assert waiting(cluster.api.get(made)) == {"reason": "ContainerCreating"}

    make("ConfigMap", "settings")
    secret = make("Secret", "login")
    blocked = once(made, lambda now: "password" in waiting(now).get("message", ""))
    assert (objects.phase(blocked), waiting(blocked)["reason"]) == ("Pending", "CreateContainerConfigError")
    cluster.api.patch(secret, {"stringData": {"password": "x"}})
    assert objects.phase(once(made, is_ready)) == "Running"


def test_a_readiness_gate_holds_a_running_pod_back(cluster, pod, once):
    made = once(pod(readinessGates=[{"conditionType": "a.io/b"}]), lambda p: objects.phase(p) == "Running")
    assert objects.holds(made, "ContainersReady") and not is_ready(made)
    conditions = [*made["status"]["conditions"], {"type": "a.io/b", "status": "True"}]
    cluster.api.patch(made, {"status": {"conditions": conditions}}, "status")
    assert objects.holds(once(made, is_ready), "a.io/b")


def test_a_deadline_fails_a_pod(pod, once):
    ended = once(pod(activeDeadlineSeconds=1), objects.finished)
    assert (objects.phase(ended), ended["status"]["reason"]) == ("Failed", "DeadlineExceeded")


@pytest.mark.parametrize(("stops_after", "grace", "code"), [("1", 30, 143), ("600", 1, 137)])
def test_a_pod_may_use_its_grace_period(cluster, pod, once, stops_after, grace, code):
    metadata = {"annotations": {runtime.STOP_SECONDS: stops_after}, "finalizers": ["killpoint.dev/hold"]}
    made, began = once(pod(metadata=metadata), is_ready), time.monotonic()
    cluster.api.delete(made, grace=grace)
    [container] = once(made, objects.finished)["status"]["containerStatuses"]
    assert (container["state"]["terminated"]["exitCode"], time.monotonic() - began >= 1) == (code, True)


def test_a_followed_log_ends_with_its_container(cluster, pod, once, kubectl):
    made = once(pod(), is_ready)
    with kubectl("logs", "pod") as plain:
        assert (plain.stdout.read(), plain.wait()) == ("", 0)
    with kubectl("logs", "--follow", "--timestamps", "-v=6", "pod") as following:
        next(line for line in following.stdout if "/log?" in line and "200 OK" in line)
        assert following.poll() is None
        loop.run(cluster.finish_pod(made, failed=False))
        assert following.wait(30) == 0
    with kubectl("logs", "--previous", "pod") as previous:
        assert 'previous terminated container "main" in pod "pod" not found' in previous.stdout.read()


def test_a_container_that_has_not_started_has_no_log(pod, once, kubectl):
    once(pod(containers=[MAIN | {"envFrom": [{"configMapRef": {"name": "none"}}]}]), waiting)
    with kubectl("logs", "pod") as logs:
        assert "is waiting to start" in logs.stdout.read()


def test_the_report_repeats_why_exec_cannot_work(sweep):
    script = """
    kubectl run driver --image=busybox
    kubectl wait --for=condition=Ready pod/driver
    kubectl exec driver -- true
    """
    clean = sweep(script)["clean"]
    assert clean.verdict == "inconclusive"
    assert "pods/exec does not work on the local cluster" in clean.reason
    assert clean.remarks[0] in clean.output


@pytest.mark.parametrize("own_class", [False, True])
def test_a_claim_is_bound_and_its_volume_is_reclaimed(cluster, namespace, make, pod, once, own_class):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    if own_class:
        late = {"provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"}
        make("StorageClass", namespace, "storage.k8s.io/v1", **late)
        spec["storageClassName"] = namespace
    claim = make("PersistentVolumeClaim", "scratch", spec=spec)
    user = once(pod(volumes=[{"name": "s", "persistentVolumeClaim": {"claimName": "scratch"}}]), is_ready)
    name = cluster.api.get(claim)["spec"]["volumeName"]
    volume = cluster.api.get({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}})
    cluster.api.delete(user)
    cluster.api.delete(claim)
    until(lambda: not cluster.api.exists(volume))


def test_the_report_says_that_a_node_was_added(sweep):
    spec = '{"nodeSelector":{"pool":"gpus"},"containers":[{"name":"a","image":"a","resources":'
    spec += '{"limits":{"nvidia.com/gpu":2}}}]}'
    script = f"""
    kubectl run driver --image=busybox --overrides='{{"spec":{spec}}}'
    kubectl wait --for=condition=Ready pod/driver
    """
    trials = sweep(script)
    assert {trial.verdict for trial in trials.values()} == {"pass"}
    assert "asks for pool, nvidia.com/gpu fit no node" in trials["clean"].remarks[0]


def test_pods_that_keep_apart_get_a_node_each(pod, once):
    term = {"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    pods = [pod(f"p{n}", {"labels": {"app": "apart"}}, affinity=affinity) for n in range(5)]
    assert len({once(each, is_ready)["spec"]["nodeName"] for each in pods}) == 5


def test_an_added_node_of_a_flavor_still_needs_its_toleration(cluster, pod, once):
    selector = flavors.labels("large") | {"disk": "fast"}
    intolerant = pod("intolerant", nodeSelector=selector)
    once(pod(nodeSelector=selector, tolerations=[flavors.toleration("large")]), is_ready)
    assert not objects.is_bound(cluster.api.get(intolerant))
