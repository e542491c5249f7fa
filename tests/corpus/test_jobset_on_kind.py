"""JobSet on kind, from its unchanged chart. The image is built from its module."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import kind_support
import pytest
from command import CORPUS, killpoint

pytestmark = [
    pytest.mark.slow,
    pytest.mark.kind,
    pytest.mark.skipif(not shutil.which("go"), reason="JobSet is built with the Go on PATH"),
    pytest.mark.skipif(not kind_support.has_engine(), reason="Docker does not answer"),
]

MODULE = "sigs.k8s.io/jobset@v0.12.0"


def test_it_passes_with_its_webhooks_its_own_certificate_and_its_leader_election(tmp_path):
    env = os.environ | {"CGO_ENABLED": "0", "GOBIN": str(tmp_path)}
    cache = subprocess.check_output(["go", "env", "GOMODCACHE"], cwd=tmp_path, text=True).strip()
    if Path(cache, MODULE).exists():  # `go install` would ask the network whether it is deprecated
        env["GOPROXY"] = Path(cache, "cache", "download").as_uri()
    subprocess.run(["go", "install", "-trimpath", MODULE], cwd=tmp_path, env=env, check=True)
    image = "example.com/jobset:0.12.0"
    kind_support.pack(tmp_path / "image", image, tmp_path / "jobset", "/manager", "USER 65532")
    outcome = killpoint(
        tmp_path,
        *("sweep", *kind_support.options(tmp_path), "--kind-load", image),
        *("--install", Path(cache, MODULE, "charts", "jobset"), "--apply", CORPUS / "jobset" / "job.yaml"),
        *("--values", CORPUS / "jobset" / "kind-values.yaml", "--settle", 2, "--patience", 4),
    )
    assert (outcome.status, {trial["verdict"] for trial in outcome.trials()}) == (0, {"pass"})
    stored = tmp_path / "killpoint-runs" / "latest" / outcome.trials(id="kill-after-1")[0]["history"]
    events = json.loads(stored.read_text())["events"]
    [killed] = [event for event in events if event["type"] == "exit"]
    assert (killed["actor"], killed["killed"]) == ("jobset-controller/controller", True)
    assert [event for event in events if event.get("elects_leader") and event["at"] > killed["at"]]
