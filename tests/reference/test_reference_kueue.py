import pytest
from command import until
from reference_support import Space, uids

pytestmark = pytest.mark.schedulers
both_kinds = pytest.mark.parametrize("kind", ["Application", "Cluster"])

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
LARGE = {"killpoint.dev/flavor": "large"}
LEADER = {"Application": "pi-driver", "Cluster": "pi-master-0"}


@pytest.fixture
def space(cluster, namespace, scheduler):
    space = Space(cluster, namespace)
    space.install_kinds()
    scheduler("kueue").create_queue(namespace, "large")
    return space


def submit(space, kind, queue=None, **spec):
    return space.create(kind, "pi", {"labels": {QUEUE_LABEL: queue or space.name}}, spec=spec)


def workload(kind):
    return f"{kind.lower()}-pi"


def condition(space, name, kind):
    conditions = space.status("Workload", name).get("conditions", [])
    return next((c["status"] for c in conditions if c["type"] == kind), None)


def ask_for_whole_quota(space, priority=0):
    container = {"name": "c", "image": "c", "resources": {"requests": {"cpu": "32"}}}
    pod_set = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
    spec = {"queueName": space.name, "priority": priority, "podSets": [pod_set]}
    return space.create("Workload", "rival", spec=spec)


def await_admission(space, name):
    until(lambda: condition(space, name, "Admitted") == "True")


def await_refusal(space, name):
    until(lambda: condition(space, name, "QuotaReserved") == "False")


def remove_label(space, root):
    space.api.patch(root, {"metadata": {"labels": {QUEUE_LABEL: None}}})


def selectors(space, kind):
    """Those of the templates from which later pods are made."""
    if kind == "Application":
        return [space.template()["spec"].get("nodeSelector") or None]
    return [each["spec"]["template"]["spec"].get("nodeSelector") for each in space.items("StatefulSet")]


@both_kinds
def test_nothing_starts_until_admission_and_then_on_the_flavor(space, kind):
    rival = ask_for_whole_quota(space)
    await_admission(space, "rival")
    submit(space, kind)
    with space.running("operator"):
        await_refusal(space, workload(kind))
        assert space.everything() == []
        space.api.delete(rival)
        spec = space.reaches("Pod", LEADER[kind], "Running")["spec"]
    assert spec["nodeSelector"] == LARGE
    assert "large" in [toleration.get("value") for toleration in spec["tolerations"]]


@both_kinds
def test_a_preempted_job_stops_before_its_quota_goes_and_starts_again(space, kind):
    submit(space, kind)
    with space.running("operator"):
        first = space.reaches("Pod", LEADER[kind], "Running")
        space.reaches(kind, "pi", "Running")
        queued = space.get("Workload", workload(kind))
        space.api.patch(first, {"metadata": {"finalizers": ["example.com/slow"]}})
        rival = ask_for_whole_quota(space, priority=1000)
        until(lambda: "deletionTimestamp" in space.api.get(first)["metadata"])
        assert "admission" in space.status("Workload", workload(kind))
        space.api.patch(first, {"metadata": {"finalizers": None}})
        await_admission(space, "rival")
        assert space.items("Pod") == []
        assert space.status(kind, "pi")["phase"] == "Queued"
        space.api.delete(rival)
        second = space.reaches("Pod", LEADER[kind], "Running")
        space.reaches(kind, "pi", "Running")
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    assert set(map(str, selectors(space, kind))) == {str(LARGE)}
    assert uids([space.api.get(queued)]) == uids([queued])


@pytest.mark.parametrize("failed", [False, True])
def test_quota_is_released_when_the_driver_ends(space, failed):
    submit(space, "Application", executors=1, createExecutors=True)
    with space.running("operator"):
        space.reaches("Pod", "pi-executor-1", "Running")
        ask_for_whole_quota(space)
        await_refusal(space, "rival")
        space.end_driver(failed=failed)
        await_admission(space, "rival")
    assert space.status("Application", "pi")["phase"] == ("Failed" if failed else "Succeeded")
    assert [pod for pod in space.pods("executor") if pod["status"]["phase"] == "Running"] == []


@both_kinds
def test_a_pending_workload_goes_with_the_label(space, kind):
    ask_for_whole_quota(space)
    await_admission(space, "rival")
    root = submit(space, kind)
    with space.running("operator"):
        await_refusal(space, workload(kind))
        remove_label(space, root)
        assert "nodeSelector" not in space.reaches("Pod", LEADER[kind], "Running")["spec"]
    assert space.get("Workload", workload(kind)) is None


@both_kinds
@pytest.mark.parametrize(
    ("defect", "kept"), [((), LARGE), (("--defect", "flavors-dropped-with-label"), None)]
)
def test_a_start_repeated_without_the_label_keeps_its_flavors(space, kind, defect, kept):
    root = submit(space, kind)
    with space.running("operator", *defect):
        space.reaches(kind, "pi", "Running")
    assert all(selector == LARGE for selector in selectors(space, kind))
    space.api.patch(root, {"status": None}, "status")  # as if that write had failed
    remove_label(space, root)
    with space.running("operator", *defect):
        space.reaches(kind, "pi", "Running")
    assert selectors(space, kind) == [kept] * (1 if kind == "Application" else 2)


@both_kinds
def test_a_selector_conflict_is_terminal(space, kind):
    # Kueue admits no job that contradicts a flavor, so the flavor must change after the admission.
    own = f"{space.name}-own"
    submit(space, kind, queue=own, nodeSelector={"zone": "a"})
    with space.running("operator"):
        until(lambda: space.get("Workload", workload(kind)))
    flavor = space.create("ResourceFlavor", own, spec={})
    quotas = [{"name": "cpu", "nominalQuota": "1"}, {"name": "memory", "nominalQuota": "1Gi"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": own, "resources": quotas}]}
    space.create("ClusterQueue", own, spec={"namespaceSelector": {}, "resourceGroups": [group]})
    space.create("LocalQueue", own, spec={"clusterQueue": own})
    await_admission(space, workload(kind))
    space.api.patch(flavor, {"spec": {"nodeLabels": {"zone": "b"}}})
    with space.running("operator"):
        message = space.reaches(kind, "pi", "Failed")["status"]["message"]
        until(lambda: space.get("Workload", workload(kind)) is None)
    assert "zone=a" in message and "zone=b" in message
    assert space.everything() == []
