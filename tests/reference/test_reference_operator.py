import json

import pytest
import yaml
from command import until
from reference_support import FIXTURES, GROUP, Space, names, uids

from killpoint.base.errors import ApiError


@pytest.fixture
def space(cluster, namespace):
    space = Space(cluster, namespace)
    space.install_kinds()
    return space


def create_gang(space, name, driver="driver", groups=None):
    text = (FIXTURES / "gang.yaml").read_text().replace("{id}-driver", f"{name}-{driver}")
    pods = list(yaml.safe_load_all(text.replace("{id}", name).replace("{namespace}", space.name)))
    if groups:
        pods[0]["metadata"]["annotations"][f"{GROUP}/task-groups"] = groups
    return [space.api.create(pod) for pod in pods]


def await_full_pass(space):
    """The operator handles gangs first, then jobs by name: once this one runs, all else had its turn."""
    space.create("Application", "zz", spec={})
    space.reaches("Pod", "zz-driver", "Running")


def test_the_priority_class_goes_with_its_job_and_other_finalizers_stay(space):
    class_name = f"{space.name}.pi"
    root = space.create("Application", "pi", {"finalizers": ["example.com/other"]}, spec={"priority": 7})
    with space.running("operator"):
        driver = space.reaches("Pod", "pi-driver", "Running")
    assert (driver["spec"]["priorityClassName"], driver["spec"]["priority"]) == (class_name, 7)
    space.api.delete(root)
    with space.running("operator"):
        until(lambda: space.api.get(root)["metadata"]["finalizers"] == ["example.com/other"])
    assert space.get("PriorityClass", class_name) is None
    space.api.patch(root, {"metadata": {"finalizers": None}})
    until(lambda: not space.everything())


def test_somebody_elses_priority_class_is_neither_used_nor_deleted(space):
    theirs = space.create("PriorityClass", f"{space.name}.pi", value=1)
    root = space.create("Application", "pi", spec={"priority": 7})
    with space.running("operator"):
        await_full_pass(space)
        assert space.get("Pod", "pi-driver") is None
        space.api.delete(root)
        until(lambda: space.get("Application", "pi") is None)
    assert space.api.delete(theirs)


def test_the_driver_stays_gated_while_a_pre_resource_is_refused(space):
    quota = space.forbid("ConfigMap")
    space.create("Application", "pi", spec={})
    with space.running("operator"):
        until(lambda: space.status("Pod", "pi-driver").get("conditions"))
        assert space.status("Pod", "pi-driver")["conditions"][0]["reason"] == "SchedulingGated"
        space.api.delete(quota)
        space.reaches("Pod", "pi-driver", "Running")
    assert space.get("ConfigMap", "pi-template")


def test_a_member_replaces_a_placeholder_and_a_failure_frees_the_rest(space):
    space.create("Application", "pi", spec={"gang": True, "executors": 3})
    with space.running("operator"):
        space.reaches("Pod", "pi-driver", "Running")
        held = space.pods("placeholder")
        assert len(held) == 3
        space.add_executor("first")
        until(lambda: uids(space.pods("placeholder")) == uids(held[1:]))
        space.end_driver(failed=True)
        space.reaches("Application", "pi", "Failed")
        until(lambda: names(space.items("Pod")) == ["pi-driver"])


def test_a_driver_deleted_while_the_operator_is_down_is_not_made_again(space):
    space.create("Application", "pi", spec={})
    with space.running("operator"):
        driver = space.reaches("Pod", "pi-driver", "Running")
    space.api.delete(driver, now=True)
    with space.running("operator"):
        assert space.reaches("Application", "pi", "Failed")["status"]["message"] == "the driver was deleted"
    assert space.get("Pod", "pi-driver") is None


def test_a_deleted_executor_is_replaced_from_the_stored_template(space):
    space.create("Application", "pi", spec={"executors": 1, "createExecutors": True})
    with space.running("operator"):
        first = space.reaches("Pod", "pi-executor-1", "Running")
        edited = space.template()
        edited["spec"]["containers"][0]["image"] = "edited"
        space.api.patch(
            space.get("ConfigMap", "pi-template"), {"data": {"executor.json": json.dumps(edited)}}
        )
        space.api.delete(first)
        until(lambda: [pod["spec"]["containers"][0]["image"] for pod in space.pods("executor")] == ["edited"])


@pytest.mark.parametrize(("defect", "due"), [((), 2), (("--defect", "recover-in-list-order"), 0)])
def test_a_gang_is_rebuilt_though_its_driver_is_listed_last(space, defect, due):
    driver, *_ = create_gang(space, "gang", driver="z-driver")
    with space.running("operator", *defect):
        await_full_pass(space)
    owners = [pod["metadata"]["ownerReferences"][0]["uid"] for pod in space.pods("placeholder")]
    assert owners == [driver["metadata"]["uid"]] * due


def test_a_malformed_gang_is_reported_once_and_holds_up_no_other(space, capfd):
    create_gang(space, "bad", groups='[{"name": 1}]')
    create_gang(space, "good")
    with space.running("operator"):
        await_full_pass(space)
    assert names(space.pods("placeholder")) == ["good-placeholder-executor-2", "good-placeholder-executor-3"]
    assert capfd.readouterr().err.count("of pod bad-driver is not a JSON list") == 1


@pytest.mark.parametrize("kind", ["Application", "Cluster"])
def test_a_job_that_the_api_server_finds_invalid_fails(space, kind):
    space.create(kind, "pi", spec={"nodeSelector": {"not a key": "x"}})
    with space.running("operator"):
        assert "not a key" in space.reaches(kind, "pi", "Failed")["status"]["message"]


def test_a_cluster_runs_and_goes_with_its_root(space):
    root = space.create("Cluster", "pi", spec={"workers": 2})
    with space.running("operator"):
        for pod in ("pi-master-0", "pi-worker-0", "pi-worker-1"):
            space.reaches("Pod", pod, "Running")
        space.api.delete(root)
        until(lambda: not space.everything() and not space.items("StatefulSet"))


def test_a_spec_cannot_be_edited(space):
    root = space.create("Application", "pi", spec={})
    with pytest.raises(ApiError, match="the spec cannot change"):
        space.api.patch(root, {"spec": {"executors": 9}})


@pytest.mark.schedulers
@pytest.mark.parametrize("name", ["volcano", "yunikorn"])
def test_an_application_runs_and_ends_under_a_batch_scheduler(space, scheduler, name):
    scheduler(name).create_queue(space.name, "large")
    spec = {"scheduler": name, "queue": space.name, "gang": name == "yunikorn"}
    space.create("Application", "pi", spec=spec)
    with space.running("operator"):
        assert space.reaches("Pod", "pi-driver", "Running")["spec"]["schedulerName"] == name
        until(lambda: len(space.pods("placeholder")) == (2 if spec["gang"] else 0))
        space.end_driver(failed=True)
        space.reaches("Application", "pi", "Failed")
        until(lambda: not space.pods("placeholder"), 5)
