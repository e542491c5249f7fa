"""No secret reaches a report, a history or the terminal, and hiding one changes nothing else."""

import base64
import json

import pytest
import yaml
from command import killpoint
from stored_runs import V1, call, contents, edit, history, run  # noqa: F401

from killpoint.base import redact
from killpoint.base.errors import UsageError
from killpoint.engine import replays
from killpoint.kube import objects
from killpoint.model import gangs
from killpoint.results import scrub, verdicts
from killpoint.results.store import Store

# ruff: noqa: F811

PEM = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIPv3madeup0for0a0test\n-----END EC PRIVATE KEY-----"
JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ0ZXN0In0.bWFkZS11cA"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture(autouse=True)
def nothing_learnt(monkeypatch):
    monkeypatch.setattr(redact, "_learnt", {})


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("a --conf spark.ssl.keyPassword=% --b", "p,w&1"),
        ("a --conf 'spark.hadoop.fs.s3a.secret.key=%' b", "two words"),
        ("a --token % b", "abc"),
        ("a --api-key=% b", "abc"),
        ("DB_PASSWORD=% run it", "abc"),
        ("export STRIPE_KEY='%'; run", "a b"),
        ("a=1\nspark.authenticate.secret   %\nb=2", "a b"),
        ("db.password = %\r\nb=2", "a b"),
        ("user:\n  client-key-data: %\n  name: a", "QUJD"),
        ("password: |\n  %\nnext: 1", "a\n  b"),
        ('{"a":1,"accessToken":"%","b":2}', 'a\\"b'),
        ('invalid: "{\\"password\\":\\"%\\",\\"b\\":2}"', "abc"),
        ('{"name":"DB_PASSWORD","value":"%"}', "abc"),
        ("- name: API_TOKEN\n  value: %\n- name: B", "abc"),
        ('["--password", "%", "b"]', "abc"),
        ("- --password\n- %\n- b", "abc"),
        ("sent Bearer % to it", "abc.def-123"),
        ("Authorization: %", "Basic dXNlcjpwdw=="),
        ("got %, expired", JWT),
        ("before\n%\nafter", PEM),
        ("cut short: %", PEM[:45]),
        ("[9 earlier bytes left out]\n%\n-----END", "Pv3\nMHcCAQEEIPv3madeup0for0a0test"),
        ("data % end", encoded(PEM)),
        ("postgres://app:%@db:5432/x", "p@ss"),
        ("jdbc:mysql://db/x?user=a&password=%", "abc"),
        ("kubectl create secret generic s --from-literal=k=% -n a", "long-enough"),
    ],
)
def test_what_looks_like_a_secret_is_hidden(shape, secret):
    hidden = shape.replace("%", redact.HIDDEN)
    assert redact.text(shape.replace("%", secret)) == redact.text(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "failed to get token: connection refused",
        'error: failed to create secret: secrets "a" already exists',
        "secret/key created",
        "kubectl create secret generic s --from-literal=a=b --from-file=password",
        "kubectl create configmap c --from-literal=mode=long-enough",
        "--token-file=/run/token --password-stdin x --token=$TOKEN --secret $(cat f) --token --next",
        "spark.kubernetes.driver.secretKeyRef.PASSWORD=db:key spark.kubernetes.driver.secrets.db=/mnt",
        "automountServiceAccountToken: false\nsecretName: db\ntopologyKey: zone\nPWD=/home",
        "it needs a bearer token. https://host:8443/a@b, max_tokens=10",
    ],
)
def test_what_only_speaks_of_secrets_stays(text):
    assert redact.text(text) == text


def test_a_command_keeps_its_words():
    words = ["run", "--password", "a b", "--conf", "x.token=c d", "--name", "n", "-ec", "TOKEN=e go"]
    hidden = [word.replace("a b", "%").replace("c d", "%").replace("=e", "=%") for word in words]
    assert redact.command(words) == [word.replace("%", redact.HIDDEN) for word in hidden]


def test_a_learnt_value_is_hidden_in_each_form_and_a_tiny_or_common_one_is_not():
    for value in ('p"w<&>1234', "1", "true", "default", "spark", "8080", "hunter"):
        redact.learn("password", value.encode())
    forms = ['p"w<&>1234', 'p\\"w\\u003c\\u0026\\u003e1234', "p%22w%3C%26%3E1234", encoded('p"w<&>1234')]
    assert redact.text(" ".join([*forms, "hunter"])).split() == [redact.HIDDEN] * 5
    assert redact.text(kept := "1 true default spark 8080 hunters") == kept


def test_hiding_any_text_of_a_history_changes_no_verdict():
    def judged(history):
        return verdicts.judge(history, list(trial.examined), [], id="t", suite="s")

    store = Store(V1)
    for trial in store.report().trials:
        history = store.history(trial.history)
        for text in history.model_dump_json().split('"'):
            redact.learn("password", text.encode())
        assert judged(scrub.history(history)) == judged(history)


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_template_and_task_groups_stay_legible_to_checks(dump):
    redact.learn("k", b"large-pool")
    env = [{"name": "PASSWORD", "value": 12345678}, {"name": "A", "value": "large-pool"}]
    spec = {"nodeSelector": {"token": "large-pool"}, "containers": [{"env": env}]}
    history = Store(V1).history(Store(V1).report().trials[0].history)
    obj = next(v.object for v in history.versions if v.object["kind"] == "ConfigMap")
    obj["data"] = {"pod-token": dump({"spec": spec})}
    obj["metadata"]["annotations"] = {"a/task-groups": '[{"name": "large-pool", "minMember": 2}]'}
    obj = next(v.object for v in scrub.history(history).versions if "pod-token" in v.object.get("data", ()))
    for variable in env:
        variable["value"] = redact.HIDDEN
    assert (objects.pod_template(obj)["spec"], gangs.task_groups(obj)) == (spec, {"large-pool": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no subject file to read it from. Sweep again with --faults kill-after@2."),
        ("", "subject.yaml: No such file"),
        ("name: client\njobs: {other: {command: a}}", "no longer has the job 'submit'"),
        ("name: client\njobs: {submit: {command: b --token=abc}}", "has changed since the run"),
    ],
)
def test_replay_says_why_it_cannot_have_a_hidden_value(run, tmp_path, text, message):
    file = tmp_path / "subject.yaml"
    if text:
        file.write_text(text)
    job = {"command": ["a", "--token=<hidden>"], "file": None if text is None else str(file)}
    edit(history(run), lambda data: data["job"].update(job))
    with pytest.raises(UsageError, match="a value in its command is hidden") as error:
        replays.load(run, "kill-after-2")
    assert message in str(error.value)


SCRIPT = """
[ "$2" = on-the-command-line-2 ] && [ "$API_TOKEN" = in-the-job-env-3 ]
value=$(cat value)
echo "$value $2 $3 $API_TOKEN $CI_PASSWORD"; cat loose "$KUBECONFIG"
kubectl create configmap settings --from-literal=copy=$value --from-file=loose --dry-run=client -o json |
  kubectl apply -f -
kubectl create secret generic key --from-file=value --from-literal=tiny=1 --from-literal=user=driver
kubectl run driver --image=busybox --env A=$value --env DB_PASSWORD=in-a-pod-5 -- --token in-pod-args-6
kubectl get secret/key pod/driver -o yaml
! kubectl patch configmap settings --type=merge -p '{"data":{"a":"'$value'"},"immutable":"no"}'
"""


@pytest.mark.long
def test_no_byte_of_a_run_or_its_replay_holds_a_secret(tmp_path, tools, call):
    value = "in-a-secret-1"
    (tmp_path / "value").write_text(value)
    (tmp_path / "loose").write_text(
        f"spark.ssl.keyPassword=in-properties-7\nhttps://u:in-a-url-8@h\n{JWT}\n{PEM}"
    )
    job = {
        "command": ["sh", "-ec", SCRIPT, "sh", "--token", "on-the-command-line-2", value],
        "env": {"API_TOKEN": "in-the-job-env-3"},
        # The second fault never fires, so the report and the terminal quote that trial's output.
        "faults": "kill-before@1+kill-after@2,kill-after@1",
        "settle": 0.2,
    }
    (tmp_path / "subject.json").write_text(json.dumps({"name": "mine", "jobs": [job]}))
    env = tools | {"CI_PASSWORD": "inherited-4"}
    swept = killpoint(tmp_path, "sweep", "--subject", "subject.json", "--out", "out/run", env=env)
    assert "its output ends" in swept.stdout
    trial = "kill-before-1+kill-after-2"
    again = killpoint(tmp_path, "replay", "out/run", "clean", "--out", "out/again", env=env)
    judged = call("judge", "out/run")
    assert (swept.status, again.status, judged.status) == (1, 1, 1)
    stored = Store(tmp_path / "out/run").report()
    assert {t.id: t.verdict for t in stored.trials} == {
        t["id"]: t["verdict"] for t in judged.report["trials"]
    }
    assert {v.name for t in stored.trials for v in t.violations} == {"settings", "key"}
    assert [t.id for t in stored.trials if t.output] == [trial]

    written = b"".join(contents(tmp_path / "out").values()).decode()
    everything = written + swept.stdout + swept.stderr + again.stdout + again.stderr
    secrets = [
        value,
        encoded(value),
        "on-the-command-line-2",
        "in-the-job-env-3",
        "inherited-4",
        "in-a-pod-5",
    ]
    secrets += ["in-pod-args-6", "in-properties-7", "in-a-url-8", JWT, PEM.splitlines()[1]]
    assert [secret for secret in secrets if secret in everything] == []
    assert "kubectl run driver --image=busybox" in written
