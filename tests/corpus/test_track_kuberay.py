"""Real bugs in KubeRay, and one in Kueue's handling of it. These tests build the operator from its module."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from command import CORPUS, killpoint

pytestmark = [
    pytest.mark.slow,
    pytest.mark.schedulers,
    pytest.mark.skipif(not shutil.which("go"), reason="KubeRay is built with the Go on PATH"),
]

KUBERAY = CORPUS / "kuberay"
MODULE = "github.com/ray-project/kuberay/ray-operator"
NEWEST = "1.8.0"
POD_GROUP = "PodGroup/ray-job-pg"
AT_WORKER = "@create:Pod/*-worker-*"
REFUSED_RELEASE = "reject=503:5@update:PodGroup"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """By version, the folders of the operator and of its definitions."""

    @functools.cache
    def release(version):
        folder, module = tmp_path_factory.mktemp("kuberay"), f"{MODULE}@v{version}"
        env = os.environ | {"CGO_ENABLED": "0", "GOBIN": str(folder)}
        subprocess.run(["go", "install", "-trimpath", module], cwd=folder, env=env, check=True)
        source = json.loads(subprocess.check_output(["go", "mod", "download", "-json", module], cwd=folder))
        return folder, Path(source["Dir"], "config", "crd", "bases")

    return release


@pytest.fixture
def sweep(release, tmp_path):
    def sweep(version, job, checks, faults, *options):
        folder, crds = release(version)
        return killpoint(
            tmp_path,
            *("sweep", "--subject", KUBERAY / "subject.yaml", "--subject-version", version, "--crd", crds),
            *("--only", job, "--checks", checks, "--faults", faults, "--confirm", 10, *options),
            env={"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"},
        )

    return sweep


def test_4473_a_finished_jobs_podgroup_stays_in_the_queue(sweep):
    outcome = sweep("1.5.0", "volcano", "quota", REFUSED_RELEASE)  # it has no such write
    assert outcome.status == 1
    assert outcome.findings() == {("kept-after-end", POD_GROUP)}
    assert {trial["id"] for trial in outcome.trials(verdict="fail")} == {"completes.clean", "fails.clean"}


def test_4473_is_fixed_in_1_6_0_which_lets_a_kept_cluster_run_uncounted_4643(sweep):
    outcome = sweep("1.6.0", "volcano", "quota", REFUSED_RELEASE, "--only", "volcano-kept")
    assert outcome.status == 1
    assert [trial["verdict"] for trial in outcome.trials(id="volcano.fails.clean")] == ["pass"]
    failed = [trial["id"] for trial in outcome.trials(verdict="fail")]
    assert failed == ["volcano-kept.completes.clean", "volcano-kept.fails.clean"]
    assert {cause for cause, _ in outcome.findings()} == {"uncounted"}


def test_the_newest_never_retries_a_podgroups_release_and_takes_a_503_for_the_jobs_status(sweep):
    # A conflict with Volcano's own write can do to a clean run what this fault does.
    outcome = sweep(NEWEST, "volcano", "quota,honest-outcome", REFUSED_RELEASE)
    assert outcome.status == 1
    assert outcome.findings() == {("kept-after-end", POD_GROUP), ("false-failure", "RayJob/job")}


@pytest.mark.parametrize("kueue", ["0.17.0", "0.17.8"])  # neither has the fix
def test_kueue_13293_a_cluster_without_its_queue_label_cannot_be_evicted(sweep, kueue):
    faults = f"evict{AT_WORKER},remove-label{AT_WORKER}+evict{AT_WORKER}"
    outcome = sweep(NEWEST, "kueue-cluster", "quota", faults, "--with", f"kueue@{kueue}")
    assert outcome.status == 1
    assert outcome.report["environment"]["components"]["kueue"] == kueue
    assert {cause for cause, _ in outcome.findings()} == {"kept-after-eviction"}
    verdicts = {tuple(fault["kind"] for fault in t["faults"]): t["verdict"] for t in outcome.trials()}
    assert verdicts == {(): "pass", ("evict",): "pass", ("remove-label", "evict"): "fail"}


def test_kueue_13293_a_job_without_its_queue_label_loses_its_pods(sweep):
    outcome = sweep(NEWEST, "kueue", "flavor-persistence", f"kill-before{AT_WORKER}")
    assert outcome.status == 1
    assert "label-removed-large.clean" in [trial["id"] for trial in outcome.trials(verdict="fail")]
    assert {cause for cause, _ in outcome.findings()} == {"pod-restarted"}


def test_a_cluster_that_is_made_again_under_its_name_is_only_slow(sweep):
    outcome = sweep(NEWEST, "yunikorn-cluster", "progress", "recreate@3", "--patience", 330)
    assert outcome.status == 0
    assert [trial["verdict"] for trial in outcome.trials(id="recreate-3")] == ["pass"]
