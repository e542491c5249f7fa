"""The workflows and the action, as far as they can run away from GitHub."""

import os
import re
import subprocess

import pytest
import yaml
from command import FIXTURES

from killpoint.programs import conda
from killpoint.programs.pins import PACKAGES

ROOT = FIXTURES.parent
ACTION = ROOT / ".github" / "actions" / "gate"


def test_actionlint_finds_nothing():
    actionlint = conda.install(PACKAGES["actionlint"]) / "bin" / "actionlint"
    workflows = sorted((ROOT / ".github" / "workflows").iterdir())
    assert len(workflows) == 2
    done = subprocess.run([actionlint, *workflows], cwd=ROOT, text=True, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.slow
def test_the_actions_own_steps_make_a_gate(tmp_path, tools):
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    steps = {step["id"]: step for step in action["runs"]["steps"] if "run" in step}
    files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    runner = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    runner |= tools | files | {"GITHUB_ACTION_PATH": ACTION, "RUNNER_TEMP": tmp_path}

    def run(name, **inputs):
        values = {
            f"inputs.{key}": inputs.get(key, spec.get("default")) for key, spec in action["inputs"].items()
        }
        values |= {"runner.temp": str(tmp_path), "steps.python.outputs.python-path": "python3"}
        env = {
            key: re.sub(r"\$\{\{ (\S+) }}", lambda m: values[m[1]], text)
            for key, text in steps[name]["env"].items()
        }
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", steps[name]["run"]], cwd=tmp_path, env=runner | env
        ).returncode

    assert run("install") == 0
    assert re.fullmatch(r"pins=[0-9a-f]{16}\n", files["GITHUB_OUTPUT"].read_text())
    (tmp_path / "my subject.yaml").write_text(
        "{name: a, jobs: [{command: [sh, -c, kubectl create configmap left; kubectl run driver --image=x]}]}"
    )
    (tmp_path / "known.yaml").write_text("known: [{cause: no-owner, alias: ConfigMap/left, reason: old}]")
    inputs = {
        "subject": "my subject.yaml",
        "command": "sweep",
        "arguments": "--settle 0.5 --faults kill-after@1",
    }
    assert run("gate", **inputs) == 1
    assert run("summary") == 0
    assert "outlives its job" in files["GITHUB_STEP_SUMMARY"].read_text()
    assert run("gate", **inputs | {"known-failures": "known.yaml"}) == 0
