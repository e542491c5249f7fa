"""A history keeps what checks read, and no other value of an object."""

import copy
import gzip
import json
from pathlib import Path

import pytest
import yaml
from planting import Planter, encoded

from killpoint import checks, extensions
from killpoint.base import redact
from killpoint.kube import objects
from killpoint.model import gangs, outcomes, withholding
from killpoint.model.events import Version
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.model.withholding import Withholding, is_digest
from killpoint.proxy import wire
from killpoint.results import verdicts
from killpoint.results.store import Store

GOLDEN = sorted((Path(__file__).parents[2] / "stored" / "golden").glob("*.json.gz"))


@pytest.fixture(autouse=True)
def nothing_learnt(monkeypatch):
    monkeypatch.setattr(redact, "_values", redact._Values())


def kept(kind, trial="kp-1", api_version="v1", metadata=(), **fields):
    obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "uid": "u", **dict(metadata)}}
    return Withholding(trial).object(obj | fields)


@pytest.mark.parametrize("seed", range(30))
def test_no_planted_value_is_kept_or_stays_in_text(seed):
    planter = Planter(seed)
    planted = planter.objects()
    for number, obj in enumerate(planted):
        obj["metadata"]["uid"] = str(number)
    before = copy.deepcopy(planted)
    assert planter.found(json.dumps(list(map(Withholding("kp-1").object, planted)))) == []
    assert planted == before
    printed = [json.dumps(planted), yaml.safe_dump(planted), *planter.values, *map(encoded, planter.values)]
    assert planter.found(redact.text("\n".join(printed))) == []


@pytest.mark.parametrize("file", GOLDEN, ids=lambda file: file.name.removesuffix(".json.gz"))
def test_withholding_changes_no_verdict(file, tmp_path):
    names = json.loads(file.with_name(file.name.replace(".json.gz", ".verdict.json")).read_text())["checks"]

    def judged(data):
        (tmp_path / "history.json").write_text(json.dumps(data))
        return verdicts.judge(Store(tmp_path).history("history.json"), names, [], id="t", suite="s")

    data = json.loads(gzip.decompress(file.read_bytes()))
    whole = judged(data)
    for version in data["versions"]:
        version["object"] = Withholding(data["namespace"]).object(version["object"])
    assert judged(data) == whole


def test_a_digest_depends_on_the_value_alone_and_not_on_the_trial():
    def digests(trial, value):
        secret = kept("Secret", trial, data={"a": encoded(value)})
        return {secret["data"]["a"], kept("ConfigMap", trial, data={"b": value})["data"]["b"]}

    (one,) = digests("kp-1", "db.kp-1.svc")
    assert is_digest(one)
    assert digests("kp-2", "db.kp-2.svc") == {one} != digests("kp-1", "other.kp-1.svc")


def test_the_shape_and_times_stay():
    spec = {
        "on": True,
        "none": None,
        "list": [[], {}, ""],
        "since": "2024-05-01T10:00:00.5+02:00",
        "replicas": 2,
    }
    assert kept("Widget", api_version="example.com/v1", spec=spec)["spec"] == spec


def test_a_state_stays_only_as_plain_words():
    status = {
        "jobStatus": "SUBMISSION_FAILED",
        "app": {"state": "Running"},
        "summary": "login bob:x9!k failed",
    }
    stored = kept("Widget", api_version="example.com/v1", status=status)["status"]
    assert stored["jobStatus"] == "SUBMISSION_FAILED"
    assert is_digest(stored["app"]["state"]) and "x9" not in stored["summary"]
    assert outcomes.failure({"status": {"summary": stored["summary"]}})


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_template_and_task_groups_stay_legible_to_checks(dump):
    spec = {"nodeSelector": {"pool": "large"}, "containers": [{"env": [{"name": "A", "value": 12345678}]}]}
    annotations = {
        "a/task-groups": '[{"name": "large", "minMember": 2, "note": "12345678"}]',
        "a/parameters": "placeholderTimeoutInSeconds=30 key=12345678",
    }
    obj = kept("ConfigMap", metadata={"annotations": annotations}, data={"pod": dump({"spec": spec})})
    assert objects.pod_template(obj)["spec"]["nodeSelector"] == {"pool": "large"}
    assert gangs.task_groups(obj) == {"large": 2}
    assert "placeholderTimeoutInSeconds=30" in json.dumps(obj) and "12345678" not in json.dumps(obj)


def test_a_manifest_that_expands_without_end_is_only_text():
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    for text in ("\n".join(["a0: &a0 x", *rows, "spec: {containers: *a11}"]), "spec: &a {containers: [*a]}"):
        assert len(kept("ConfigMap", data={"pod": text})["data"]["pod"]) < 1000


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b'{"kind": "Secret", "stringData": {"a": "hunter22"}, "b": "Zq7mWd41xk"}', ""),
        (json.dumps({"data": {"a": encoded("hunter22"), "b": encoded("Zq7mWd41xk")}}).encode(), "Secret"),
        (b'[{"op": "add", "path": "/a", "value": {"password": "hunter22", "b": "Zq7mWd41xk"}}]', ""),
        (b"env: [password=hunter22, Zq7mWd41xk]", ""),
        (
            b"k8s\x00"
            + field(1, field(1, b"v1") + field(2, b"Secret"))
            + field(
                2,
                field(1, field(1, b"driver") + field(12, field(1, b"a") + field(2, b"Zq7mWd41xk")))
                + field(2, field(1, b"a") + field(2, b"hunter22")),
            ),
            "",
        ),
    ],
)
def test_a_write_that_is_never_stored_is_learnt(body, kind):
    withholding.learn_manifest(wire.contents(body), kind)
    assert redact.text("driver: hunter22 Zq7mWd41xk") == "driver: <hidden> <hidden>"


def test_a_number_in_a_manifest_is_hidden_as_go_prints_it():
    withholding.learn_manifest({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": 55512340987}})
    assert redact.text("Value:55512340987 5.5512340987e+10") == "Value:<hidden> <hidden>e+10"


def test_an_edit_keeps_its_allowed_fields():
    plain = 'edit=root:{"spec": {"suspend": true, "replicas": 0}}@2'
    assert withholding.without_edits(plain) == plain
    hidden = withholding.without_edits('edit=root:{"spec": {"url": "a+b}"}}+kill-after,edit=root:{"a": "b')
    assert hidden == 'edit=root:{"spec":{"url":"<hidden>"}}+kill-after,edit=root:<hidden>'
    assert withholding.without_edits(hidden) == hidden


def test_a_secret_or_a_variable_is_hidden_though_it_reads_as_a_word():
    env = [{"name": "A", "value": "swordfish"}, {"name": "B", "value": "install"}]
    kept("Pod", spec={"containers": [{"env": env, "args": ["progress", "--key=changeme"]}]})
    kept("Secret", data={"a": encoded("hunter")})
    shown = redact.text("install in progress: swordfish hunter --key=changeme")
    assert shown == "install in progress: <hidden> <hidden> <hidden>"


def test_a_users_check_reads_whole_objects_and_its_words_are_scrubbed(monkeypatch, tmp_path):
    monkeypatch.setattr(withholding, "_whole", None)
    monkeypatch.setattr(checks, "CHECKS", {})

    @extensions.check("mine")
    def mine(record):
        return [
            (obj, f"has {obj['data']['a']}") for obj in record.objects if obj["data"]["a"] == "Zq7mWd41xk"
        ]

    obj = kept("ConfigMap", metadata={"resourceVersion": "1", "namespace": "kp-1"}, data={"a": "Zq7mWd41xk"})
    job = Job(subject="a", command=["a"], folder=tmp_path)
    history = History(job=job, scenario="a", namespace="kp-1")
    history.append(Version(at=0, deleted=False, object=obj))
    assert [violation.summary for violation in checks.CHECKS["mine"](history).violations] == ["has <hidden>"]


def test_what_places_and_admits_a_pod_stays():
    spec = {
        "nodeSelector": {"example.com/pool": "a100-80gb"},
        "tolerations": [
            {"key": "nvidia.com/gpu", "operator": "Equal", "value": "a100", "effect": "NoSchedule"}
        ],
        "schedulingGates": [{"name": "kueue.x-k8s.io/admission"}],
        "containers": [{"name": "main", "resources": {"requests": {"cpu": "1500m", "memory": "1Gi"}}}],
    }
    template = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team-7"}}, "spec": spec}
    assignment = {"name": "main", "flavors": {"cpu": "spot-2"}, "resourceUsage": {"cpu": "3"}, "count": 2}
    status = {"admission": {"clusterQueue": "team-7", "podSetAssignments": [assignment]}}
    for kind, api_version, fields in [
        ("Pod", "v1", {"spec": spec}),
        ("PodTemplate", "v1", {"template": template}),
        ("StatefulSet", "apps/v1", {"spec": {"replicas": 2, "template": template}}),
        ("Workload", "kueue.x-k8s.io/v1beta2", {"spec": {"queueName": "team-7"}, "status": status}),
    ]:
        assert fields.items() <= kept(kind, api_version=api_version, **fields).items()
