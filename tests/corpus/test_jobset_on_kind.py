"""JobSet on kind, from its unchanged chart. The image is built from its module."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import kind_support
import pytest
from command import CORPUS, killpoint

from killpoint import faults

pytestmark = [
    pytest.mark.slow,
    pytest.mark.kind,
    pytest.mark.skipif(not shutil.which("go"), reason="JobSet is built with the Go on PATH"),
    pytest.mark.skipif(not kind_support.has_engine(), reason="Docker does not answer"),
]

JOBSET = CORPUS / "jobset"
MODULE = "sigs.k8s.io/jobset@v0.12.0"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobset")
    env = os.environ | {"CGO_ENABLED": "0", "GOBIN": str(folder)}
    cache = subprocess.check_output(["go", "env", "GOMODCACHE"], cwd=folder, text=True).strip()
    if Path(cache, MODULE).exists():  # `go install` would ask the network whether it is deprecated
        env["GOPROXY"] = Path(cache, "cache", "download").as_uri()
    subprocess.run(["go", "install", "-trimpath", MODULE], cwd=folder, env=env, check=True)
    image = "example.com/jobset:0.12.0"
    kind_support.pack(folder / "image", image, folder / "jobset", "/manager", "USER 65532")
    (folder / "kind.yaml").write_text(kind_support.ONE_NODE)
    return (
        *(*kind_support.options(folder), "--kind-load", image, "--kind-config", folder / "kind.yaml"),
        *("--install", Path(cache, MODULE, "charts", "jobset"), "--values", JOBSET / "kind-values.yaml"),
        *("--apply", JOBSET / "job.yaml", "--settle", 2, "--patience", 4),
    )


def assert_passes_and_leads_again(outcome, trial):
    assert (outcome.status, {each["verdict"] for each in outcome.trials()} - {"skipped"}) == (0, {"pass"})
    stored = outcome.folder / "killpoint-runs" / "latest" / outcome.trials(id=trial)[0]["history"]
    events = json.loads(stored.read_text())["events"]
    [killed] = [event for event in events if event["type"] == "exit"]
    assert (killed["actor"], killed["killed"]) == ("jobset-controller/controller", True)
    assert [event for event in events if event.get("elects_leader") and event["at"] > killed["at"]]


@pytest.mark.parametrize("fault", faults.DEFAULT)  # together they would outlast a command's time limit
def test_it_passes_the_default_faults_with_its_webhooks_on(options, tmp_path, fault):
    values = ("--values", JOBSET / "cert-manager-values.yaml")
    outcome = killpoint(tmp_path, "sweep", *options, *values, "--faults", fault)
    assert_passes_and_leads_again(outcome, f"{fault}-1")


def test_with_its_own_certificate_it_comes_back_after_its_kubelets_back_off(options, tmp_path):
    outcome = killpoint(tmp_path, "sweep", *options, "--faults", "kill-after@1")
    assert_passes_and_leads_again(outcome, "kill-after-1")
