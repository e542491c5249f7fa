"""Real bugs in the dask-kubernetes operator, which these tests install."""

import os
import subprocess
import sys

import pytest
from command import CORPUS, killpoint
from real_programs import with_chart

pytestmark = pytest.mark.slow

DASK = CORPUS / "dask"
NEWEST = "2026.3.0"
# These decide the order of the operator's writes, and the two Kubernetes clients how long it takes to start.
LIBRARIES = ["kopf==1.45.2", "kr8s==0.20.15", "kubernetes==32.0.1", "kubernetes-asyncio==32.3.0"]
CRDS = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """By version, the operator's definitions and the variables that run it. All share their libraries."""
    home = tmp_path_factory.mktemp("dask")
    tools = home / "venv" / "bin"
    install = [tools / "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run([*install, f"dask-kubernetes=={NEWEST}", *LIBRARIES], check=True)

    def release(version):
        folder = home / version
        env = {
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(folder),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        if not folder.exists():
            package = f"dask-kubernetes=={version}"
            subprocess.run([*install, "--no-deps", "--target", folder, package], check=True)
            compile_once = [tools / "python", "-c", "import kopf.cli, dask_kubernetes.operator.controller"]
            subprocess.run(compile_once, env=os.environ | env, check=True)
        return folder / CRDS, env

    return release


@pytest.fixture
def sweep(release, tmp_path):
    def sweep(version, faults, *options):
        crds, env = release(version)
        subject = ("--subject", DASK / "subject.yaml", "--subject-version", version, "--crd", crds)
        replays = ("--confirm", 10, "--jobs", 5)  # they mostly wait
        return killpoint(tmp_path, "sweep", *subject, "--faults", faults, *replays, *options, env=env)

    return sweep


def test_940_a_handler_that_runs_again_meets_its_own_cluster(sweep):
    outcome = sweep("2025.4.0", "reject=500@create:Pod")
    assert outcome.status == 1
    assert outcome.findings() == {("never-made", "Pod/sum-runner")}
    [trial] = outcome.trials(verdict="fail")
    history = (outcome.folder / "killpoint-runs" / "latest" / trial["history"]).read_text()
    assert "already exists" in history


def test_940_is_fixed_in_2025_4_1(sweep):
    outcome = sweep("2025.4.1", "reject=500@create:Pod")
    assert outcome.status == 0
    [trial] = [trial for trial in outcome.trials() if trial["faults"]]
    assert trial["verdict"] == "pass"


# Where no handler that fails can succeed later, there is no retry to wait for.
@pytest.mark.parametrize(
    ("faults", "patience", "finding"),
    [
        pytest.param(
            "kill-after@1", 15, ("never-made", "DaskCluster/sum"), id="marked-as-handled-but-never-started"
        ),
        pytest.param(
            "reject=500@create:DaskWorkerGroup",
            75,
            ("never-made", "DaskWorkerGroup/sum-default"),
            id="running-with-no-workers",
        ),
        pytest.param(
            "kill-after@delete:DaskCluster", 15, ("other-status", "DaskJob/sum"), id="ended-but-still-running"
        ),
        pytest.param(
            # It is a race with the old cluster's deletion, so it gets several chances.
            "recreate@create:Deployment/sum-scheduler,recreate@create:Service,recreate@create:DaskWorkerGroup",
            15,
            ("never-made", "DaskCluster/sum"),
            id="takes-the-dying-cluster-for-its-own",
        ),
    ],
)
def test_a_known_failure_of_the_newest(sweep, faults, patience, finding):
    outcome = sweep(NEWEST, faults, "--patience", patience, "--known-failures", DASK / "known.yaml")
    assert finding in outcome.findings()
    assert outcome.status == 0


def test_from_its_own_chart_a_kill_leaves_a_job_unstarted(release, tmp_path):
    crds, env = release(NEWEST)
    subject = with_chart("dask", crds.parent, tmp_path) / "installed.yaml"
    options = ("--faults", "kill-after@1", "--patience", 15, "--known-failures", DASK / "known.yaml")
    outcome = killpoint(tmp_path, "sweep", "--subject", subject, *options, env=env)
    assert ("never-made", "DaskCluster/sum") in outcome.findings()
    assert outcome.status == 0
