"""Airflow, Dagster and KubeSpawner, which these tests install."""

import os
import subprocess

import pytest
from command import CORPUS, at, killpoint
from real_programs import pip_install

pytestmark = pytest.mark.slow


def sweep(folder, name, env, *options):
    return killpoint(folder, "sweep", "--subject", CORPUS / name / "subject.yaml", *options, env=env)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    packages = ("apache-airflow==3.3.2", "apache-airflow-providers-cncf-kubernetes==12.0.0")
    env = pip_install(home / "venv", *packages) | {"AIRFLOW_HOME": str(home)}
    subprocess.run(["airflow", "db", "migrate"], env=os.environ | env, check=True)
    return env


def test_airflows_pod_operator_is_safe_to_kill(airflow, tmp_path):
    outcome = sweep(tmp_path, "airflow", airflow, "--only", "pod")
    assert outcome.status == 0
    assert outcome.faults(verdict="pass") == {"clean"} | at("kill-before", 1, 2) | at("kill-after", 1, 2)


def test_after_a_lost_reply_airflows_job_operator_fails_while_its_job_runs(airflow, tmp_path):
    outcome = sweep(tmp_path, "airflow", airflow, "--only", "job", "--faults", "lost-reply")
    assert outcome.status == 1
    assert outcome.findings() == {("false-failure", "Job/job-pi-*")}


def test_dagsters_pipes_client_is_safe_to_kill(tmp_path):
    outcome = sweep(tmp_path, "dagster", pip_install(tmp_path / "venv", "dagster-k8s==0.29.27"))
    assert outcome.status == 0
    assert outcome.faults(verdict="pass") == {"clean"} | at("kill-before", 1, 2) | at("kill-after", 1, 2)


def test_kubespawner_is_safe_to_kill(tmp_path):
    outcome = sweep(tmp_path, "kubespawner", pip_install(tmp_path / "venv", "jupyterhub-kubespawner==7.1.0"))
    assert outcome.status == 0
    assert outcome.faults(verdict="pass") == {"clean"} | at("kill-before", 1, 2) | at("kill-after", 1, 2)
