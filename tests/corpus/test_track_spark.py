"""Real bugs in the spark-submit of pyspark 4.3.0."""

import os

import pytest
from command import BIN, CORPUS, killpoint

pytestmark = [pytest.mark.slow, pytest.mark.spark, pytest.mark.schedulers]

SPARK = CORPUS / "spark"
POD_GROUP = "PodGroup/spark-*-podgroup"
DRIVER = "Pod/org-apache-spark-examples-sparkpi-*-driver"


def sweep(folder, job, faults, *options):
    return killpoint(
        folder,
        *("sweep", "--subject", SPARK / "subject.yaml", "--only", job, "--faults", faults, *options),
        *("--confirm", 10),
        env={"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"},
    )


def found(outcome, trial):
    assert outcome.findings()
    [result] = outcome.trials(id=trial)
    return {(v["check"], v["cause"], v["alias"]): v for v in result["violations"]}


def test_spark_59725_a_kill_leaks_the_podgroup(tmp_path):
    outcome = sweep(tmp_path, "volcano", "kill-after@1", "--known-failures", SPARK / "known.yaml")
    assert outcome.status == 0
    assert not found(outcome, "clean")
    leak = found(outcome, "kill-after-1")["garbage-collection", "no-owner", POD_GROUP]
    assert leak["known"] == "SPARK-59725"


def test_volcano_2633_the_leaked_podgroup_keeps_the_next_job_out(tmp_path):
    outcome = sweep(tmp_path, "volcano-queue", "kill-after@1")
    assert outcome.status == 1
    assert not found(outcome, "clean")
    violations = found(outcome, "kill-after-1")
    assert ("quota", "no-owner", POD_GROUP) in violations
    message = violations["garbage-collection", "no-owner", POD_GROUP]["message"]
    assert "A second job that needs the whole volcano queue did not start" in message


def test_a_failed_submission_leaves_its_driver(tmp_path):
    outcome = sweep(tmp_path, "volcano", "lost-reply@create:Pod,outage@4")
    assert outcome.status == 1
    for trial in ("lost-reply-2", "outage-4"):
        assert ("honest-outcome", "false-failure", DRIVER) in found(outcome, trial)
