"""A real bug in Kubeflow's spark-operator, which this test builds and installs from its own chart."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from command import killpoint
from real_programs import with_chart

pytestmark = [
    pytest.mark.slow,
    pytest.mark.spark,
    pytest.mark.skipif(not shutil.which("go"), reason="the operator is built with the Go on PATH"),
]

MODULE = "github.com/kubeflow/spark-operator/v2@v2.6.1"


def test_2788_after_a_kill_it_submits_again_and_fails_a_live_job(tmp_path):
    import pyspark

    module = json.loads(subprocess.check_output(["go", "mod", "download", "-json", MODULE], cwd=tmp_path))
    source = Path(module["Dir"])
    folder = with_chart("kubeflow-spark-operator", source / "charts" / "spark-operator-chart", tmp_path)
    subprocess.run(
        ["go", "build", "-o", folder / "bin" / "operator", "./cmd/operator"], cwd=source, check=True
    )
    outcome = killpoint(
        tmp_path,
        *("sweep", "--subject", folder / "subject.yaml", "--faults", "kill-before@6,kill-after@6"),
        *("--patience", 5),
        env={"SPARK_HOME": pyspark.__path__[0]},
    )
    assert outcome.status == 1
    assert not outcome.trials(verdict="inconclusive")
    assert [trial["id"] for trial in outcome.trials(verdict="fail")] == ["kill-before-6"]
    assert ("false-failure", "SparkApplication/sum") in outcome.findings()
