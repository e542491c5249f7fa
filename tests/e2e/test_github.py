"""The workflows and the action, as far as they can run away from GitHub."""

import os
import re
import subprocess
import sys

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


def test_no_action_is_of_a_major_that_runs_on_node_20():
    first_on_node_24 = {
        "cache": 5,
        "checkout": 5,
        "download-artifact": 7,
        "setup-java": 5,
        "setup-python": 6,
        "upload-artifact": 6,
    }
    text = "".join(file.read_text() for file in (ROOT / ".github").rglob("*.yml"))
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", text)
    assert {name for name, _ in used} == set(first_on_node_24)
    assert [(name, major) for name, major in used if int(major) < first_on_node_24[name]] == []


class Runner:
    """Runs the action's shell steps, with the Python that setup-python is to have given it."""

    def __init__(self, folder, python, env):
        self.folder, self.python = folder, python
        self.action = yaml.safe_load((ACTION / "action.yml").read_text())
        self.steps = {step["id"]: step for step in self.action["runs"]["steps"] if "id" in step}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        self.env |= {name: folder / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        self.env |= env | {"GITHUB_ACTION_PATH": ACTION, "RUNNER_TEMP": folder}

    def fill(self, text, inputs, values=None):
        values = {"runner.temp": self.folder, "steps.python.outputs.python-path": self.python} | (
            values or {}
        )
        for key, spec in self.action["inputs"].items():
            values[f"inputs.{key}"] = inputs.get(key, spec.get("default"))
        return re.sub(r"\$\{\{ (\S+) }}", lambda match: str(values[match[1]]), text)

    def run(self, name, **inputs):
        step = self.steps[name]
        env = self.env | {key: self.fill(text, inputs) for key, text in step["env"].items()}
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=self.folder, env=env
        ).returncode

    def cache_key(self, **inputs):
        assert self.run("install", **inputs) == 0
        outputs = (line.split("=") for line in self.env["GITHUB_OUTPUT"].read_text().splitlines())
        values = {f"steps.install.outputs.{name}": value for name, value in outputs}
        values |= {"runner.arch": "X64", "hashFiles(inputs.subject)": "0" * 64}
        return self.fill(self.steps["cache"]["with"]["key"], inputs, values)


@pytest.fixture
def dry_runner(tmp_path):
    """Its make and its killpoint only note where they were told to look for libraries."""
    folder = tmp_path / "killpoint" / "bin"
    folder.mkdir(parents=True)
    for name in ("make", "killpoint"):
        (folder / name).write_text(f'#!/bin/sh\necho "$LD_LIBRARY_PATH" > {name}.libraries\n')
        (folder / name).chmod(0o755)
    return Runner(tmp_path, "/tool cache/x64/bin/python", {"PATH": f"{folder}:{os.environ['PATH']}"})


@pytest.mark.parametrize(
    ("own", "wanted"), [("", "/tool cache/x64/lib"), ("/own", "/own:/tool cache/x64/lib")]
)
def test_python_finds_its_library_wherever_the_runner_keeps_it(dry_runner, tmp_path, own, wanted):
    dry_runner.env["LD_LIBRARY_PATH"] = own
    assert (dry_runner.run("install"), dry_runner.run("gate", subject="s.yaml")) == (0, 0)
    for name in ("make", "killpoint"):
        assert (tmp_path / f"{name}.libraries").read_text() == wanted + "\n"


def test_other_arguments_get_another_cache_key_that_github_accepts(dry_runner):
    arguments = ["", "--with volcano", "--with volcano,kueue", "--only job " * 100]
    keys = [dry_runner.cache_key(arguments=each) for each in arguments]
    assert len(set(keys)) == len(arguments)
    assert all(re.fullmatch("[^,]{1,512}", key) for key in keys)
    assert dry_runner.cache_key(arguments=arguments[1]) == keys[1]


@pytest.mark.slow
def test_the_actions_own_steps_make_a_gate(tmp_path, tools):
    runner = Runner(tmp_path, os.path.realpath(sys.executable), tools)
    run = runner.run
    assert re.fullmatch("killpoint-X64-[0-9a-f]{16}-[0-9a-f]{16}-0+", runner.cache_key())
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
    assert "outlives its job" in runner.env["GITHUB_STEP_SUMMARY"].read_text()
    assert run("gate", **inputs | {"known-failures": "known.yaml"}) == 0
