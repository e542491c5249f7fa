"""What a subject does beside its own objects in its own namespace."""

import asyncio
import json

import pytest
from python_subjects import OPERATOR, failures, program
from shell_subjects import COLLECTION, OWNERS, PRELUDE, causes, findings, run

from killpoint.kube import objects
from killpoint.trial.outside import Outside

ROOT = "root=$(pod driver)\n"
PLAIN = """
for root in each_root():
    api.ensure(owned_by(root, pod("driver")))
"""


def manifest(folder, obj):
    (path := folder / f"{obj['metadata']['name']}.json").write_text(json.dumps(obj))
    return path


@pytest.mark.parametrize(("owner", "found"), [('""', {"no-owner"}), ('"$root"', set())])
def test_a_jobs_own_lease_is_a_step_and_can_leak(sweep, owner, found):
    trials = run(sweep, f"{ROOT}new coordination.k8s.io/v1 Lease lock {owner}", "kill-after@2")
    assert [causes(trial) for trial in trials.values()] == [found] * 2


def test_an_operators_lease_for_a_job_is_told_from_its_leader_election(sweep):
    source = """
    def lease(name):
        path = f"/apis/coordination.k8s.io/v1/namespaces/{api.namespace}/leases"
        api._request("POST", path, {"metadata": {"name": name}})
    api.items("Application")
    time.sleep(0.6)
    lease("leader")
    root = next(each_root())
    api.ensure(owned_by(root, pod("driver")))
    lease("job-lock")
    time.sleep(600)
    """
    trials = sweep(program(source), faults="kill-before@1", checks=COLLECTION, **OPERATOR)
    assert findings(trials["clean"]) == {(COLLECTION, "job-lock", "no-owner")}


def test_what_a_controller_makes_in_another_namespace_is_judged_and_removed(sweep, cluster, namespace):
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    claim["spec"]["resources"] = {"requests": {"storage": "1Gi"}}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template, "volumeClaimTemplates": [claim]}
    script = f"""
    new apps/v1 StatefulSet web "" '"spec":{json.dumps(spec)}' '"namespace":"{namespace}"'
    until kubectl get -n {namespace} pod web-0; do sleep 0.1; done
    """
    trials = run(sweep, script, "kill-before@1", checks=COLLECTION)
    assert findings(trials["clean"]) == {(COLLECTION, "data-web-0", "no-owner")}
    assert not cluster.api.request("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims")["items"]


@pytest.mark.parametrize("asks_for_it", [False, True])
def test_a_workload_may_name_its_namespace(sweep, history_of, tmp_path, asks_for_it):
    root = {"apiVersion": "reference.killpoint.dev/v1", "kind": "Application", "spec": {}}
    root["metadata"] = {"name": "pi", "namespace": "team-a"}
    source = ('api.namespace = "team-a"' if asks_for_it else "") + PLAIN
    trials = sweep(program(source), faults="restart", **OPERATOR | {"apply": manifest(tmp_path, root)})
    assert (failures(trials), len(trials)) == ({}, 2)
    assert history_of(trials["clean"]).profile.is_cluster_wide == asks_for_it


def test_every_ownerless_object_of_the_root_kinds_is_deleted(sweep):
    script = 'a=$(pod a); map of-a "$a"; b=$(pod b); map of-b "$b"; new v1 Secret c'
    assert not failures(run(sweep, script, "kill-after", root="Pod,Secret"))
    assert findings(run(sweep, script, root="Pod")["clean"]) == {
        (c, "c", "no-owner") for c in (OWNERS, COLLECTION)
    }


@pytest.mark.parametrize(
    ("change", "found"),
    [("s/Pod/pod/", set()), ("s/v1/v2/", {"unknown-owner-kind"}), ("s/driver/x/", {"wrong-uid"})],
)
def test_an_owner_is_resolved_as_the_collector_does(sweep, change, found):
    assert causes(run(sweep, f'{ROOT}map settings "$(echo $root | sed {change})"')["clean"]) == found


def test_a_name_that_needs_escaping(sweep):
    clean = run(sweep, f'{ROOT}new rbac.authorization.k8s.io/v1 Role "team#1"')["clean"]
    assert {(v.name, v.alias) for v in clean.violations} == {("team#1", "Role/team%231")}
    assert clean.seconds < 40


def test_a_node_that_a_kill_leaves_labelled_fails_and_is_put_back(sweep, cluster):
    script = f"kubectl label node node-1 reserved=yes\n{ROOT}kubectl label node node-1 reserved-"
    trials = run(sweep, script, "kill-after")
    assert failures(trials) == {f"kill-after-{n}": {("bystanders", "bystander-changed")} for n in (1, 2)}
    assert "reserved" not in objects.labels(cluster.api.request("GET", "/api/v1/nodes/node-1"))


def test_what_was_there_before_is_made_again_after_a_trial_deleted_it(sweep, cluster, namespace):
    theirs = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"}}
    theirs["metadata"] = {"name": "theirs", "namespace": namespace}
    cluster.api.create(theirs)
    trials = run(sweep, f"{ROOT}kubectl delete -n {namespace} configmap theirs --wait=false", "kill-after@2")
    assert [causes(trial) for trial in trials.values()] == [{"bystander-deleted"}] * 2
    assert cluster.api.get(theirs)["data"] == {"a": "b"}


@pytest.mark.parametrize(("selector", "found"), [("app=etl", {"bystander-deleted"}), ("job={id}", set())])
def test_a_rollback_must_spare_the_second_job(sweep, selector, found):
    script = f"""
    root=$(pod driver-{{id}} "" '"labels":{{"app":"etl","job":"{{id}}"}}')
    map settings-{{id}} "$root" || {{ kubectl delete pods -l {selector} --wait=false; exit 1; }}
    """
    trials = run(sweep, script, "reject=403@2", bystander=True)
    assert [causes(trial) for trial in trials.values()] == [set(), found]


@pytest.mark.parametrize(("victims", "found"), [('api.items("Pod")', {"bystander-deleted"}), ("[]", set())])
def test_an_operator_must_spare_the_second_job(sweep, victims, found):
    source = f"""
    for _ in api.changes("Application"):
        roots = api.items("Application")
        for root in roots:
            api.ensure(owned_by(root, pod(root["metadata"]["name"] + "-driver")))
        if len(roots) == 1 and os.environ.get("HAD_TWO"):
            [api.delete(each) for each in {victims}]
        os.environ["HAD_TWO"] = "yes" if len(roots) > 1 else ""
    """
    trials = sweep(program(source), faults="kill-before@1", bystander=True, **OPERATOR)
    assert [causes(trial) for trial in trials.values()] == [found] * 2


@pytest.mark.parametrize(
    ("then", "found"), [("true", {"false-failure"}), ("kubectl delete pod driver", set())]
)
def test_the_outcome_command_speaks_for_a_client_that_always_exits_with_0(sweep, then, found):
    script = f"if pod driver; then touch ok-{{id}}; else {then}; fi"
    trials = run(sweep, script, "lost-reply", outcome=["test", "-e", "ok-{id}"])
    assert [causes(trial) for trial in trials.values()] == [set(), found]


def test_copies_that_cannot_run_side_by_side_take_turns(sweep):
    script = f"exec 9> lock; flock --nonblock 9; {ROOT}sleep 1.5; map a $root"
    assert not failures(sweep(PRELUDE + script, faults="kill-after"))


def test_a_cluster_scoped_root_that_the_operator_edits_at_once_is_no_bystander(
    sweep, history_of, tmp_path, monkeypatch
):
    claim = Outside.claim

    async def once_it_is_edited(outside, uid):
        for _ in range(100):
            if any(write.accepted for write in outside._history.writes()):
                break
            await asyncio.sleep(0.1)
        await claim(outside, uid)

    monkeypatch.setattr(Outside, "claim", once_it_is_edited)
    root = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1}
    root["metadata"] = {"name": "wish"}
    script = "until kubectl get priorityclass wish; do sleep 0.1; done"
    script += "; kubectl label priorityclass wish seen=yes; sleep 600"
    trials = run(sweep, script, "kill-before@1", apply=manifest(tmp_path, root), checks="bystanders")
    history = history_of(trials["clean"])
    assert history.roots
    assert not history.given().keys() & set(history.roots)


def test_a_generated_name_keeps_its_alias_after_a_collection_is_deleted(sweep, history_of):
    source = """
    path = f"/api/v1/namespaces/{api.namespace}/configmaps"
    api.ensure(pod("driver"))
    api._request("DELETE", path + "?labelSelector=old")
    api._request("POST", path, {"metadata": {"generateName": "part-"}})
    """
    history = history_of(sweep(program(source), faults="kill-after@3", checks=COLLECTION)["kill-after-3"])
    assert history.writes()[-1].alias == "ConfigMap/part-*"
