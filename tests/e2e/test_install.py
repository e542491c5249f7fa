"""An operator swept as it is shipped: from its chart, with its own rights and its webhook."""

import json
import sys
from pathlib import Path

import pytest
from command import killpoint

from killpoint.install import helm

SHIPPED = Path(__file__).parents[1] / "support" / "shipped"
TOKEN = "Zq7rW2xk9LmP4vTb"
IMAGE = ("--image", f"example.com/tasks:*={sys.executable} {SHIPPED / 'manager.py'} --token={TOKEN}")
WORKLOAD = ("--apply", SHIPPED / "task.yaml")
QUICK = ("--settle", 1, "--patience", 1, "--faults", "kill-after@create:Pod")


@pytest.mark.long
def test_a_chart_passes_and_only_the_container_that_wrote_is_killed(tmp_path):
    outcome = killpoint(tmp_path, "sweep", "--install", SHIPPED / "chart", *IMAGE, *WORKLOAD, *QUICK)
    assert (outcome.status, outcome.faults()) == (0, {"clean", "kill-after@2"})
    assert "no --image fits example.com/sidecar:1" in outcome.stdout
    run = tmp_path / "killpoint-runs" / "latest"
    history = json.loads((run / outcome.trials(id="kill-after-2")[0]["history"]).read_text())
    assert [step["alias"] for step in history["plan"]] == ["Task/pi", "Pod/pi", "Pod/pi", "Task/pi"]
    lives = [(e["type"], e["actor"]) for e in history["events"] if e["type"] in ("start", "exit")]
    assert lives[2:] == [("exit", "tasks/controller"), ("start", "tasks/controller")]
    assert not [file for file in run.rglob("*.*") if TOKEN.encode() in file.read_bytes()]


@pytest.mark.schedulers
def test_kueue_admits_an_installed_operators_job_in_the_namespace_that_it_names(tmp_path):
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
    labels = {"kueue.x-k8s.io/queue-name": "{queue}"}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "sum", "namespace": "team", "labels": labels},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }
    (tmp_path / "job.yaml").write_text(f"{json.dumps(job)}\n---\n{(SHIPPED / 'task.yaml').read_text()}")
    workload = ("--apply", "job.yaml", "--root", "Task", "--root", "Job", "--with", "kueue")
    outcome = killpoint(tmp_path, "sweep", "--install", SHIPPED / "chart", *IMAGE, *workload, *QUICK)
    assert (outcome.status, outcome.faults()) == (0, {"clean", "kill-after@2"})
    stored = tmp_path / "killpoint-runs" / "latest" / outcome.trials(id="kill-after-2")[0]["history"]
    made = [event["object"] for event in json.loads(stored.read_text())["events"] if "object" in event]
    assert "team" in {each["metadata"]["namespace"] for each in made if each["kind"] == "Pod"}


@pytest.mark.long
def test_a_missing_right_is_found_in_a_manifest_quoted_and_replayed(tmp_path):
    rendering = ["template", "tasks", str(SHIPPED / "chart"), "--include-crds", "--no-hooks"]
    (tmp_path / "tasks.yaml").write_text(
        helm.run([*rendering, "--set=podVerbs={get,create}"], tmp_path).output
    )
    outcome = killpoint(tmp_path, "sweep", "--install", "tasks.yaml", *IMAGE, *WORKLOAD, *QUICK)
    assert (outcome.status, outcome.findings()) == (1, {("finalizer-stuck", "Task/pi")})
    refusal = 'User "system:serviceaccount:default:tasks" cannot delete resource "pods"'
    assert refusal in outcome.report["findings"][0]["violation"]["message"]
    assert killpoint(tmp_path, "replay", "killpoint-runs/latest", "clean").findings() == outcome.findings()


@pytest.mark.long
def test_an_operator_that_cannot_start_is_named_with_its_output(tmp_path):
    image = ("--image", "*/tasks:*=sh -c 'echo no such flag; exit 2'")
    outcome = killpoint(tmp_path, "sweep", "--install", SHIPPED / "chart", *image, *WORKLOAD, *QUICK)
    [clean] = outcome.trials()
    assert (outcome.status, "keeps exiting" in clean["reason"]) == (3, True)
    assert "[the container tasks/controller]" in clean["output"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (WORKLOAD, "The installation's images are: example.com/migrate:1, example.com/tasks:1"),
        (IMAGE, "--install needs --apply"),
        ((*IMAGE, *WORKLOAD, "--", "true"), "no command follows"),
        (("--image", "tasks", *WORKLOAD), "expected PATTERN=COMMAND"),
        (("--image", "*=./none", *WORKLOAD), "cannot run ./none"),
        ((*IMAGE, *WORKLOAD, "--values", "none.yaml"), "none.yaml"),
        ((*IMAGE, *WORKLOAD, "--install", "none"), "there is no such file or folder"),
        (("--cluster", "kind", *IMAGE, *WORKLOAD), "works only on the local cluster"),
        (("--cluster", SHIPPED / "task.yaml", *WORKLOAD), "only on the local cluster and on kind"),
    ],
)
def test_a_mistake_is_one_error(tmp_path, options, error):
    outcome = killpoint(tmp_path, "sweep", "--install", SHIPPED / "chart", *options)
    [line] = outcome.errors
    assert (outcome.status, error in line) == (2, True)


def test_a_loaded_image_that_its_node_would_pull_is_refused(tmp_path):
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: tasks}]}}"
    (tmp_path / "pod.yaml").write_text(pod)
    kind = ("--cluster", "kind", "--kind-load", "tasks:latest")
    outcome = killpoint(tmp_path, "sweep", "--install", "pod.yaml", *kind, *WORKLOAD)
    [line] = outcome.errors
    assert (outcome.status, "imagePullPolicy of the container a is Always" in line) == (2, True)
