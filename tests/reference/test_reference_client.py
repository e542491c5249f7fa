import base64
import socket

import pytest
import yaml
from command import until
from reference_support import GROUP, Space, names, run, uids

from killpoint.base import loop
from killpoint_reference import manifests

SUBMIT = ("submit", "--name", "pi")
WHOLE_JOB = ["pi-driver", "pi-driver", "pi-template"]  # the pod, its Service and the template


@pytest.fixture
def space(cluster, namespace):
    return Space(cluster, namespace)


def one_line(result, status):
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1), result.stderr
    return result.stderr


def test_the_gate_opens_only_after_the_pre_resources_exist(space):
    path = f"/api/v1/namespaces/{space.name}/pods"
    before = space.api.request("GET", path)["metadata"]["resourceVersion"]
    assert space.run(*SUBMIT).returncode == 0

    async def first_version_without_gate():
        async for _, pod in space.api.aio.watch(path, before):
            if pod["metadata"].get("name") == "pi-driver" and not pod["spec"].get("schedulingGates"):
                return int(pod["metadata"]["resourceVersion"])
        pytest.fail("the watch ended with the gate still shut")

    space.reaches("Pod", "pi-driver", "Running")
    template = space.get("ConfigMap", "pi-template")
    assert int(template["metadata"]["resourceVersion"]) < loop.run(first_version_without_gate())


@pytest.mark.parametrize("kind", ["Pod", "ConfigMap", "Service"])
def test_a_refused_write_rolls_everything_back(space, kind):
    space.forbid(kind)
    assert "403" in one_line(space.run(*SUBMIT), 1)
    until(lambda: not space.everything())


def test_no_rollback_keeps_an_ownerless_template(space):
    space.forbid("Pod")
    assert space.run(*SUBMIT, "--defect", "no-rollback").returncode == 1
    [left] = space.everything()
    assert left["kind"] == "ConfigMap" and "ownerReferences" not in left["metadata"]


def test_a_rerun_finishes_a_gated_driver_and_leaves_other_gates(space):
    pod = manifests.driver(manifests.Job("pi", space.name, 2))
    pod["spec"]["schedulingGates"].append({"name": "example.com/other"})
    gated = space.create("Pod", "pi-driver", pod["metadata"], spec=pod["spec"])
    assert space.run(*SUBMIT).returncode == 0
    driver = space.api.get(gated)
    assert driver["metadata"]["uid"] == gated["metadata"]["uid"]
    assert driver["spec"]["schedulingGates"] == [{"name": "example.com/other"}]
    assert names(space.everything()) == WHOLE_JOB


@pytest.mark.parametrize(("other", "status"), [((), 0), (("--executors", "3"), 1)])
def test_a_running_job_survives_a_second_submission(space, other, status):
    assert space.run(*SUBMIT).returncode == 0
    first = space.everything()
    second = space.run(*SUBMIT, *other)
    assert second.returncode == status
    assert ("belongs to another job" in second.stderr) == bool(status)
    assert uids(space.everything()) == uids(first)
    assert "deletionTimestamp" not in space.get("Pod", "pi-driver")["metadata"]


@pytest.mark.parametrize(("ending", "status"), [("fails", 1), ("succeeds", 0), ("is deleted", 0)])
@pytest.mark.parametrize("name", ["default", pytest.param("yunikorn", marks=pytest.mark.schedulers)])
def test_a_watching_client_tends_its_gang_to_the_end(space, scheduler, name, ending, status):
    if name != "default":
        scheduler(name).create_queue(space.name, "large")
    with space.running(*SUBMIT, "--gang", "--watch", "--scheduler", name, "--queue", space.name) as client:
        driver = space.reaches("Pod", "pi-driver", "Running")
        until(lambda: len(space.pods("placeholder")) == 2)
        space.add_executor("first")
        until(lambda: len(space.pods("placeholder")) == 1)
        if ending == "is deleted":
            space.api.delete(driver)
        else:
            space.end_driver(failed=ending == "fails")
        assert client.wait(30) == status
    until(lambda: not space.pods("placeholder"), 5)


@pytest.mark.schedulers
@pytest.mark.parametrize("defect", [(), ("--defect", "podgroup-before-owner")])
def test_the_podgroup_goes_with_a_rollback_and_with_the_driver(space, scheduler, defect):
    scheduler("volcano").create_queue(space.name, "large")
    command = (*SUBMIT, "--scheduler", "volcano", "--queue", space.name, *defect)
    assert space.run(*command).returncode == 0
    space.api.delete(space.reaches("Pod", "pi-driver", "Running"))
    until(lambda: not space.everything() and not space.items("PodGroup", ""))
    space.forbid("Pod")
    assert space.run(*command).returncode == 1
    assert space.items("PodGroup", "") == []


def test_a_kubeconfig_may_name_files_and_the_namespace(space, tmp_path):
    config = yaml.safe_load(space.cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = space.name
    for section in config["clusters"][0]["cluster"], config["users"][0]["user"]:
        for key in [key for key in section if key.endswith("-data")]:
            (tmp_path / key).write_bytes(base64.b64decode(section.pop(key)))
            section[key.removesuffix("-data")] = key
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    assert run(*SUBMIT, kubeconfig=tmp_path / "config").returncode == 0
    assert names(space.items("Pod", f"{GROUP}/role=driver")) == ["pi-driver"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "required"),
        (("submit",), "--name"),
        (("submit", "--name", "Pi!"), "not a job name"),
        ((*SUBMIT, "--executors", "0"), "from 1 to 1000"),
        ((*SUBMIT, "--namespace", "a/b"), "not a namespace"),
        ((*SUBMIT, "--scheduler", "slurm"), "volcano"),
        ((*SUBMIT, "--gang"), "needs --watch"),
        ((*SUBMIT, "--gang", "--scheduler", "volcano"), "not for Volcano"),
        (("operator", "--defect", "typo"), "no-rollback"),
        (SUBMIT, "KUBECONFIG is not set"),
    ],
)
def test_wrong_usage_is_one_line(arguments, message):
    assert message in one_line(run(*arguments, kubeconfig=""), 2)


def kubeconfig(server, user):
    return yaml.safe_dump(
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": user}],
        }
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("", "not a YAML mapping"),
        ("a: [", "while parsing"),
        ("kind: Config", "no 'current-context'"),
        (kubeconfig("nonsense", {}), "not an https:// address"),
    ],
)
def test_a_bad_kubeconfig_is_one_line(tmp_path, text, message):
    if text is not None:
        (tmp_path / "config").write_text(text)
    assert message in one_line(run(*SUBMIT, kubeconfig=tmp_path / "config"), 2)


@pytest.mark.parametrize("command", [SUBMIT, ("operator",)])
def test_a_server_that_is_down_is_one_line(tmp_path, command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        (tmp_path / "config").write_text(kubeconfig(f"https://127.0.0.1:{deaf.getsockname()[1]}", {}))
        assert "no answer from" in one_line(run(*command, kubeconfig=tmp_path / "config"), 1)


def test_defects_are_listed_by_name():
    assert [line.split()[0] for line in run("defects", kubeconfig="").stdout.splitlines()] == [
        "no-rollback",
        "podgroup-before-owner",
        "placeholders-until-timeout",
        "recover-in-list-order",
        "flavors-dropped-with-label",
        "lost-reply-taken-for-failure",
        "own-object-in-the-way",
        "driver-submitted-again",
        "quota-kept-after-finish",
        "failed-read-taken-for-absence",
        "finalizer-stuck",
        "finalizers-overwritten",
        "size-recorded-first",
        "made-again-while-deleted",
        "finalizer-needs-new-object",
        "run-again-once-tidied",
        "loss-missed-while-down",
        "stale-view-trusted",
    ]
