"""`--cluster KUBECONFIG`. The cluster that the user has is a local one, made for these tests."""

import json
import signal
import socket
import sys

import pytest
from command import FIXTURES, Command, at, killpoint, until
from kind_support import items, kubectl

from killpoint.base import loop
from killpoint.clusters import cleanup, run_marker
from killpoint.clusters.local import LocalCluster

POD = "kubectl run driver --image=busybox"
BYSTANDERS = """
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team}, data: {a: b}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: theirs}, value: 7}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody, namespace: team}}
"""


@pytest.fixture(scope="module")
def theirs():
    cluster = LocalCluster()
    cluster.start()
    try:
        kubectl(cluster.kubeconfig, "create", "-f", "-", stdin=BYSTANDERS)
        until(lambda: len(items(cluster.kubeconfig, "configmaps,serviceaccounts", "-n", "team")) == 4)
        yield cluster
    finally:
        cluster.stop()


def everything(cluster):
    """Each object with its version, but for the kinds that change by themselves."""
    kinds = [
        r
        for r in loop.run(cluster.api.aio.discover())
        if r.watchable and r.plural not in ("events", "leases")
    ]
    return {
        (kind.kind, obj["metadata"]["name"], obj["metadata"]["uid"], obj["metadata"]["resourceVersion"])
        for kind in kinds
        for obj in cluster.api.request("GET", kind.path())["items"]
        if kind.kind not in ("APIService", "FlowSchema")
    }


def sweep(folder, kubeconfig, script, *options, env=None):
    common = ("--cluster", kubeconfig, "--settle", "0.5", "--faults", "kill-after@1")
    return Command(folder, "sweep", *common, *options, "--", "sh", "-ec", script, env=env)


def config_with(cluster, folder, user, **server):
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] |= server
    (path := folder / "config").write_text(json.dumps(config))
    return path


def test_bystanders_are_untouched_and_nothing_of_ours_remains(theirs, tools, tmp_path):
    (tmp_path / "setup.yaml").write_text(
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: shared}, value: 1}"
    )
    script = f"kubectl create priorityclass {{id}} --value=1; kubectl create configmap {{id}} -n team; {POD}"
    before = everything(theirs)
    options = ("--crd", FIXTURES / "reference" / "crds.yaml", "--setup", "setup.yaml")
    outcome = sweep(tmp_path, theirs.kubeconfig, script, *options, env=tools).finish()
    assert outcome.report["environment"]["cluster"] == "existing"
    assert outcome.faults(verdict="fail") == {"clean"} | at("kill-after", 1)
    assert {finding["violation"]["kind"] for finding in outcome.report["findings"]} == {
        "PriorityClass",
        "ConfigMap",
    }
    assert everything(theirs) == before


def test_a_subject_cannot_change_a_bystander(theirs, tools, tmp_path):
    attempts = (
        "label priorityclass theirs a=b",
        "delete configmap settings -n team",
        "delete namespace team",
    )
    script = "".join(f"kubectl {attempt} || echo refused; " for attempt in attempts) + POD
    before = everything(theirs)
    outcome = sweep(tmp_path, theirs.kubeconfig, script, env=tools).finish()
    [clean] = outcome.trials(verdict="inconclusive")
    assert clean["reason"].count("may change only what its trial made") == 3
    assert clean["output"].splitlines().count("refused") == 3
    assert everything(theirs) == before


@pytest.mark.long
def test_what_the_cluster_puts_in_every_namespace_is_no_leak(theirs, tools, tmp_path):
    furnished = set()

    def furnish():
        for namespace in theirs.api.request("GET", "/api/v1/namespaces")["items"]:
            if (name := namespace["metadata"]["name"]).startswith("kp-") and name not in furnished:
                furnished.add(name)
                metadata = {"name": "mesh-ca", "namespace": name}
                theirs.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})

    command = sweep(
        tmp_path, theirs.kubeconfig, f"until kubectl get configmap mesh-ca; do :; done; {POD}", env=tools
    )
    until(lambda: furnish() or command.process.poll() is not None, seconds=120)
    outcome = command.finish()
    assert (outcome.status, len(outcome.trials(verdict="pass")), len(furnished)) == (
        0,
        2,
        5,
    )  # one is the run's


@pytest.mark.long
def test_a_killed_run_is_cleaned_up_after(theirs, tools, tmp_path):
    hold = """kubectl patch pod driver -p '{"metadata":{"finalizers":["example.com/hold"]}}'"""
    script = f"kubectl create priorityclass left --value=1; {POD}; {hold}; touch made; sleep 600"
    before = everything(theirs)
    command = sweep(tmp_path, theirs.kubeconfig, script, env=tools)
    until((tmp_path / "made").exists)
    assert everything(theirs) > before
    command.process.send_signal(signal.SIGKILL)
    until(lambda: not command.descendants(), seconds=120)
    command.finish()
    assert everything(theirs) == before


def test_a_run_on_a_machine_that_died_is_cleaned_up_and_a_live_one_is_not(theirs):
    dead, live = run_marker.RunMarker(theirs.api), run_marker.RunMarker(theirs.api)
    made = {}
    for marker in (dead, live):
        marker.begin(lambda: None)
        marker.end()
        obj = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1}
        made[marker] = theirs.api.create(marker.labelled(obj | {"metadata": {"name": f"kp-{marker.id}"}}))
    assert not cleanup.is_needed(theirs.api, cleanup.is_expired)
    dead.annotate(run_marker.ALIVE, "0")
    assert cleanup.is_needed(theirs.api, cleanup.is_expired)
    cleanup.clean(theirs.api, cleanup.is_expired, wait=False)
    assert [theirs.api.exists(made[marker]) for marker in (dead, live)] == [False, True]
    cleanup.clean(theirs.api, cleanup.after(live.id), wait=True)


def test_permissions_are_checked_before_anything_is_made(theirs, tmp_path):
    token = kubectl(theirs.kubeconfig, "create", "token", "nobody", "-n", "team").strip()
    before = everything(theirs)
    outcome = sweep(tmp_path, config_with(theirs, tmp_path, {"token": token}), "true").finish()
    assert outcome.status == 3
    [error] = outcome.errors
    assert (
        "may not, in all namespaces: get, list, watch every kind; create, patch, delete namespaces" in error
    )
    assert token not in error
    assert everything(theirs) == before


def test_an_exec_plugin_signs_in_and_no_scheduler_is_installed(theirs, tmp_path):
    token = json.loads(theirs.kubeconfig.read_text())["users"][0]["user"]["token"]
    api = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": api, "kind": "ExecCredential", "status": {"token": token}})
    config = config_with(theirs, tmp_path, {"exec": {"apiVersion": api, "command": "echo", "args": [answer]}})
    outcome = killpoint(tmp_path, "doctor", "--cluster", config, "--context", "killpoint", "--with", "kueue")
    assert "kubernetes  1.34.3" in outcome.stdout
    assert (outcome.status, outcome.errors) == (3, ["killpoint: the cluster has no kueue"])


FAILING = {"apiVersion": "v1", "command": sys.executable, "args": ["-c", "exit('please log in')"]}


@pytest.mark.parametrize(
    ("user", "server", "options", "status", "message"),
    [
        ({"token": "wrong"}, {}, (), 3, "refuses the credentials of"),
        (
            {"exec": FAILING},
            {},
            (),
            3,
            "its credential plugin failed: exec: process returned 1. please log in",
        ),
        ({"token": "x", "as": "other"}, {}, (), 2, "does not support `as`"),
        (None, {"tls-server-name": "other.invalid"}, (), 3, "not valid for 'other.invalid'"),
        (None, {}, ("--context", "killpiont"), 2, "Did you mean 'killpoint'?"),
        (None, {}, ("--port", "1"), 2, "--port goes with --cluster local"),
    ],
)
def test_a_kubeconfig_that_does_not_work(theirs, tmp_path, user, server, options, status, message):
    outcome = killpoint(
        tmp_path, "doctor", "--cluster", config_with(theirs, tmp_path, user, **server), *options
    )
    assert outcome.status == status
    [error] = outcome.errors
    assert message in error


def test_a_server_that_is_down(theirs, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = config_with(theirs, tmp_path, None, server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        outcome = sweep(tmp_path, config, "true").finish()
    assert outcome.status == 3
    assert "cannot be reached" in outcome.errors[0]
    assert "--cluster local" in outcome.errors[0]
