"""killpoint as a user installs it, outside the checkout. The manual's examples run on that install."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from command import FIXTURES

pytestmark = pytest.mark.long

ROOT = FIXTURES.parent


def install(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", *requirements], check=True)
    return folder / "venv" / "bin"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel is built from the source archive, so both have to be whole."""
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(
        ROOT,
        folder / "source",
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "killpoint-runs"),
    )
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, folder / "source"], check=True)
    shutil.rmtree(folder / "source")
    return install(folder, *folder.glob("*.whl"))


def without_times(text):
    return re.sub(r"[\d.]+ s\b", "some seconds", text)


def play(page, folder, path):
    """Write each block that follows a file's name, and run each line of the others. Returns their output."""
    outputs = []
    blocks = re.findall(
        r"(?:^`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
    )
    for name, language, text in blocks:
        if name:
            (folder / name).write_text(text)
            continue
        if language == "text":  # an excerpt of what the last command printed
            for line in text.splitlines():
                assert without_times(line) in without_times(outputs[-1])
            continue
        assert language == "sh"
        for line in text.splitlines():
            done = subprocess.run(
                line, shell=True, cwd=folder, env=os.environ | {"PATH": path}, text=True, capture_output=True
            )
            assert done.returncode == int(line.partition("# status ")[2] or 0), done.stdout + done.stderr
            outputs.append(done.stdout)
    return outputs


@pytest.fixture
def path(installed, tools):
    yield f"{installed}:{tools['PATH']}"
    subprocess.run([installed / "killpoint", "cluster", "down"], check=True)


def test_the_tutorial(path, tmp_path):
    """`play` compares the statuses and the output with the page."""
    _, replay, *_ = play("tutorial.md", tmp_path, path)
    assert re.search(r"kubectl --kubeconfig .* get all", replay)
    assert "ConfigMap settings outlives its job" in (tmp_path / "first" / "report.html").read_text()


def test_the_page_on_clients(path, tmp_path):
    first, replay, down, survivor, cleanup = play("test-your-client.md", tmp_path, path)
    assert "ConfigMap settings outlives its job   (4 of 7 trials)" in first
    assert "kubectl --kubeconfig" in replay
    assert down == "local: down\n"
    assert "\n4 pass" in survivor
    assert "\n4 pass" in cleanup


def test_the_page_on_operators(path, tmp_path):
    swept, suite = play("test-your-operator.md", tmp_path, path)
    assert "\n7 pass" in swept
    assert "finish and failure were never reached" in swept
    assert "\n3 pass" in suite


def test_the_page_on_pytest(path, tmp_path):
    own, _, loaded, builtin = play("pytest.md", tmp_path, path)
    assert "1 failed, 1 passed" in own
    assert "FAIL team-label: Pod driver has no team label   (2 of 2 trials)" in own
    assert "team-label" in own.partition("= killpoint =")[2]
    assert "FAIL team-label: Pod driver has no team label   (2 of 2 trials)" in loaded
    assert "1 passed" in builtin
    [faulted] = (tmp_path / "results").glob("gw*/histories/*relabel-and-die-1*")
    events = json.loads(faulted.read_text())["events"]
    assert [event["killed"] for event in events if event["type"] == "exit"] == [True]
    assert {"run": "driver", "stage": "late"} in [
        event["object"]["metadata"].get("labels") for event in events if event["type"] == "version"
    ]
    assert "team-label" in (tmp_path / "merged" / "index.html").read_text()


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(file) for file in files if "__pycache__" not in file.parts}


def runs_the_reference(bin, folder):
    argv = [bin / "killpoint", "run", "owner-references", "--only", "submit-default"]
    assert "\n9 pass" in subprocess.run(argv, cwd=folder, check=True, text=True, capture_output=True).stdout
    assert "<h1" in (folder / "killpoint-runs" / "latest" / "report.html").read_text()
    [site] = bin.parent.glob("lib/*/site-packages")
    wanted = files_in(ROOT / "harness")
    for name in ("fixtures", "suites"):
        wanted |= {f"killpoint/{name}/{file}" for file in files_in(ROOT / name)}
    shipped = {
        f"{name}/{file}" for name in ("killpoint", "killpoint_reference") for file in files_in(site / name)
    }
    assert shipped == wanted


def test_the_wheel(installed, tmp_path):
    runs_the_reference(installed, tmp_path)
    asked = subprocess.run(
        [installed / "killpoint", "run", "--cluster", "kind"], cwd=tmp_path, text=True, capture_output=True
    )
    assert "kind needs the extra of that name" in asked.stderr


@pytest.mark.slow
def test_a_git_url(tmp_path):
    runs_the_reference(install(tmp_path, f"git+{ROOT.as_uri()}"), tmp_path)
