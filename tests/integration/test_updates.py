"""`--update`, the edits that a schema makes plain, and `rewind`, on small operators."""

import json

import pytest
from python_subjects import failures, program

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.engine import default_sweeps
from killpoint.model import events as e

SPEC = {
    "suspend": {"type": "boolean"},
    "replicas": {"type": "integer"},
    "masterReplicas": {"type": "integer", "maximum": 1},
    "note": {"type": "string"},
}
# It mirrors its root's spec in a ConfigMap.
MIRROR = """
from killpoint_reference import api as client
client._KINDS["Pool"] = ("life.example.com/v1", "pools")
for _ in api.changes("Pool"):
    for root in api.items("Pool"):
        data = {"spec": json.dumps(root["spec"], sort_keys=True)}
        found = api.ensure(owned_by(root, config("mirror") | {"data": data}))
        if found["data"] != data:
            api.merge(found, {"data": data})
"""


@pytest.fixture
def files(tmp_path):
    def save(name, spec, root="pi"):
        pool = {"apiVersion": "life.example.com/v1", "kind": "Pool", "metadata": {"name": root}, "spec": spec}
        (tmp_path / name).write_text(json.dumps(pool))
        return tmp_path / name

    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": SPEC}}}
    spec = {
        "group": "life.example.com",
        "scope": "Namespaced",
        "names": {"kind": "Pool", "plural": "pools"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    (tmp_path / "crd.json").write_text(json.dumps(crd | {"metadata": {"name": "pools.life.example.com"}}))
    save.keys = {
        "crd": [tmp_path / "crd.json"],
        "apply": save("pool.json", {"replicas": 1, "masterReplicas": 1}),
    }
    return save


def updates(history):
    return [update.fields for update in history.of(e.Updated)]


def test_each_update_is_a_phase_and_a_field_that_is_left_out_is_removed(sweep, files, history_of):
    changes = [files("a.json", {"replicas": 2, "masterReplicas": 1}), files("b.json", {"replicas": 2})]
    trials = sweep(program(MIRROR), faults="kill-before@3", update=changes, **files.keys)
    assert failures(trials) == {}
    history = history_of(trials["kill-before-3"])
    assert updates(history) == ["spec.replicas", "spec.masterReplicas"]
    assert [step.phase for step in history.plan] == ["settled", "updated", "updated-2"]


@pytest.mark.parametrize(
    ("spec", "root", "message"),
    [
        ({"replicas": 1, "masterReplicas": 1}, "pi", "it changes nothing"),
        ({"replicas": 2}, "other", "the job has no Pool other to update"),
        ({"masterReplicas": 2}, "pi", "the cluster refused the update"),
    ],
)
def test_an_update_that_cannot_be_applied_is_wrong_input(sweep, files, spec, root, message):
    with pytest.raises(UsageError, match=f"bad.json: {message}"):
        sweep(program(MIRROR), faults="kill-before@1", update=[files("bad.json", spec, root)], **files.keys)


def test_all_has_the_edits_that_the_schema_shows_and_the_server_accepts(
    sweep, files, history_of, monkeypatch
):
    kill = faults.parse(["kill-before=delete-root"])
    monkeypatch.setattr(default_sweeps.faults, "parse", lambda *_, **__: kill)  # `all` would take minutes
    trials = sweep(
        program(MIRROR),
        whole_life=True,
        faults="all",
        checks="progress,bystanders",
        **files.keys,
    )
    assert failures(trials) == {}
    assert updates(history_of(trials["suspended.clean"])) == ["spec.suspend"] * 2
    assert updates(history_of(trials["resized.clean"])) == ["spec.replicas"] * 2
    assert "resized.kill-before-delete-3" in trials


def test_only_the_reads_that_allow_it_see_the_past_and_then_catch_up(sweep, files, history_of):
    source = """
    path = f"/apis/life.example.com/v1/namespaces/{api.namespace}/pools"
    def size(found):
        return found["spec"]["replicas"]
    def look():
        listed = api._request("GET", path + "?resourceVersion=0")["items"]
        if listed:
            one, live = (api._request("GET", f"{path}/pi{query}") for query in ("?resourceVersion=0", ""))
            say("list", size(listed[0]), "get", size(one), "live", size(live))
    def follow():
        own = Api(api.config)
        for line in own._send(own._connection, "GET", path + "?watch=1&resourceVersion=0"):
            say("watch", size(json.loads(line)["object"]))
    look()
    threading.Thread(target=follow, daemon=True).start()
    """
    larger = [files("larger.json", {"replicas": 2, "masterReplicas": 1})]
    command = program(source)
    command[-1] += MIRROR
    trials = sweep(command, faults="rewind=before@2", update=larger, **files.keys)
    assert failures(trials) == {}
    history = history_of(trials["rewind-before-2"])
    after_restart = history.of(e.Output)[-1].text.splitlines()
    assert after_restart[:3] == ["list 1 get 1 live 2", "watch 1", "watch 2"]
    assert history.of(e.CaughtUp)
