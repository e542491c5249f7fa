"""The unmodified spark-submit of pyspark 4.3.0."""

import json

import pytest
from command import BIN, CORPUS, at, killpoint

from killpoint import programs
from killpoint.results.store import Store

pytestmark = pytest.mark.spark

WINDOW = at("kill-after", 1, 2) | at("kill-before", 2, 3)


@pytest.fixture(autouse=True)
def quick_jvm(monkeypatch):
    """The optimising compiler doubles the cost of a JVM that lives for seconds."""
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def spark_submit(*, volcano, wait=False):
    settings = {
        "namespace": "{namespace}",
        "container.image": "spark",
        "submission.waitAppCompletion": str(wait).lower(),
    }
    if volcano:
        settings |= {
            "scheduler.name": "volcano",
            "scheduler.volcano.podGroupTemplateFile": CORPUS / "spark" / "podgroup.yaml",
            "driver.pod.featureSteps": "org.apache.spark.deploy.k8s.features.VolcanoFeatureStep",
        }
    return [
        *("--", BIN / "spark-submit", "--master", "k8s://{server}", "--deploy-mode", "cluster"),
        *("--class", "org.apache.spark.examples.SparkPi"),
        *(word for key, value in settings.items() for word in ("--conf", f"spark.kubernetes.{key}={value}")),
        "local:///opt/spark/examples.jar",
    ]


def steps(outcome):
    faults = (fault for trial in outcome.trials() for fault in trial["faults"])
    return [" ".join(write.split()[:2]) for _, write in sorted({(f["step"], f["write"]) for f in faults})]


@pytest.mark.schedulers
def test_the_podgroup_leak_is_found_at_exactly_its_steps(tmp_path):
    faults = "kill-before,kill-after,reject=403"
    outcome = killpoint(
        tmp_path, "sweep", "--with", "volcano", "--faults", faults, *spark_submit(volcano=True)
    )
    assert outcome.status == 1
    assert steps(outcome) == [
        *("apply PodGroup", "create Pod", "apply PodGroup"),
        *("apply Service", "apply NetworkPolicy", "apply ConfigMap"),
    ]
    assert outcome.faults(verdict="fail") == WINDOW
    assert len(outcome.trials(verdict="pass")) == 15
    [finding] = outcome.report["findings"]
    assert finding["violation"]["alias"] == "PodGroup/spark-*-podgroup"
    assert "created at step 1 with no owner and gets one only at step 3" in finding["violation"]["message"]


@pytest.mark.schedulers
@pytest.mark.slow
def test_the_podgroups_definition_alone_is_enough(tmp_path):
    crd = next(crd for crd in programs.manifests("volcano") if crd["spec"]["names"]["kind"] == "PodGroup")
    (tmp_path / "crd.json").write_text(json.dumps(crd))
    outcome = killpoint(tmp_path, "sweep", "--crd", "crd.json", *spark_submit(volcano=True))
    assert outcome.status == 1
    assert "volcano" not in outcome.report["environment"]["components"]
    assert outcome.faults(verdict="fail") == WINDOW
    assert len(outcome.trials(verdict="pass")) == 9


def test_without_volcano_nothing_is_found(tmp_path):
    outcome = killpoint(tmp_path, "sweep", *spark_submit(volcano=False))
    assert outcome.status == 0
    assert steps(outcome) == ["create Pod", "apply Service", "apply NetworkPolicy", "apply ConfigMap"]
    assert len(outcome.trials(verdict="pass")) == len(outcome.trials()) == 9


def test_it_follows_its_driver_to_the_end_through_the_proxy(tmp_path):
    outcome = killpoint(
        tmp_path, "sweep", "--faults", "kill-after@2", *spark_submit(volcano=False, wait=True)
    )
    assert outcome.status == 0
    [clean] = outcome.trials(id="clean")
    history = Store(tmp_path / "killpoint-runs" / "latest").history(clean["history"])
    assert [(exit.code, exit.killed) for exit in history.exits] == [(0, False)]
    assert "watch" in {request.verb for request in history.requests}
    assert "phase: Succeeded" in history.output


def test_a_missing_definition_is_named(tmp_path):
    outcome = killpoint(tmp_path, "sweep", *spark_submit(volcano=True))
    assert outcome.status == 3
    [clean] = outcome.trials(verdict="inconclusive")
    assert "scheduling.volcano.sh" in clean["reason"]
    assert "--crd" in clean["reason"]


@pytest.mark.slow
def test_a_driver_that_runs_asks_for_its_executors_and_is_safe_to_kill(tmp_path):
    outcome = killpoint(tmp_path, "sweep", "--subject", CORPUS / "spark" / "driver.yaml")
    assert outcome.status == 0
    # Four writes are spark-submit's. The driver makes three objects, and deletes four kinds as it stops.
    steps = range(1, 12)
    assert outcome.faults(verdict="pass") == {"clean"} | at("kill-before", *steps) | at("kill-after", *steps)
