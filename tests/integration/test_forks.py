"""A forked reference behaves as one that was started afresh."""

import json
import os
import signal
import socket
import subprocess

import psutil
import pytest
from command import BIN, until

from killpoint.actors.forks import Forks
from killpoint.actors.runner import CommandRunner
from killpoint.model.job import Job
from killpoint.process.processes import child_env

REFERENCE = str(BIN / "killpoint-reference")


@pytest.fixture
def forks(tmp_path, monkeypatch):
    """With a package that declares the script, whatever is installed."""
    (package := tmp_path / "site" / "declared-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: declared\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[killpoint.forkable]\nkillpoint-reference = killpoint_reference.cli:main\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    yield (made := Forks())
    made.close()


@pytest.fixture
def start(forks, tmp_path):
    """Gives a fork, whose output goes to the file `log`."""
    with (tmp_path / "log").open("wb") as log:
        yield lambda *argv, **env: forks.start(
            [REFERENCE, *argv], env=child_env(env), cwd=tmp_path, output=log.fileno()
        )


@pytest.fixture
def waiting(start, tmp_path):
    """A submission that waits for a server which never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [
                {"name": "a", "cluster": {"server": f"https://127.0.0.1:{silent.getsockname()[1]}"}}
            ],
            "users": [{"name": "a", "user": {}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        fork = start("submit", "--name", "pi", KUBECONFIG="config")
        silent.settimeout(60)
        with silent.accept()[0]:
            yield fork
        fork.kill()


@pytest.mark.parametrize("argv", [("defects",), ("submit",), ("submit", "--name", "pi")])
def test_status_and_output_are_those_of_a_fresh_start(start, tmp_path, argv):
    (tmp_path / "config").write_text("kind: Config")
    env = child_env({"KUBECONFIG": "config"})
    fresh = subprocess.run([REFERENCE, *argv], env=env, cwd=tmp_path, capture_output=True, text=True)
    fork = start(*argv, KUBECONFIG="config")
    until(lambda: fork.poll() is not None)
    fork.kill()
    assert (fork.poll(), (tmp_path / "log").read_text()) == (fresh.returncode, fresh.stdout + fresh.stderr)


def test_a_kill_leaves_nothing_and_spares_the_server(waiting, start):
    waiter = psutil.Process(waiting.pid).parent()
    assert waiting.poll() is None
    assert psutil.Process(waiting.pid).cmdline() == waiter.cmdline()  # there was no exec
    assert os.getsid(waiting.pid) == waiting.pid
    waiting.kill()
    assert waiting.poll() == -signal.SIGKILL
    until(lambda: not (psutil.pid_exists(waiting.pid) or waiter.is_running()))
    again = start("defects")
    until(lambda: again.poll() == 0)
    again.kill()


def test_sigterm_reaches_the_program(waiting):
    waiting.terminate()
    until(lambda: waiting.poll() is not None)
    assert waiting.poll() == 130


def test_closing_ends_every_fork(waiting, forks):
    fork = psutil.Process(waiting.pid)
    forks.close()
    until(lambda: not fork.is_running() or fork.status() == psutil.STATUS_ZOMBIE)


def test_without_its_server_the_reference_starts_afresh(waiting, start, forks, tmp_path):
    (server := psutil.Process(waiting.pid).parent().parent()).kill()
    until(lambda: not server.is_running())
    runner = CommandRunner(
        Job(subject="a", name="a", folder=tmp_path, command=[REFERENCE, "defects"]), str, forks
    )
    runner.start({"kubeconfig": "config"})
    until(lambda: runner.poll() == 0)
    assert "no-rollback" in runner.close()


def test_a_runner_that_forks_tells_its_life_and_its_output(forks, tmp_path):
    job = Job(subject="a", name="a", folder=tmp_path, command=[REFERENCE, "defects"])
    runner = CommandRunner(job, str, forks)
    assert (runner.alive(), runner.output()) == (False, "")
    runner.start({"kubeconfig": "config"})
    until(lambda: not runner.alive())
    assert runner.poll() == 0
    assert "no-rollback" in runner.output()
    runner.close()


def test_no_other_program_is_forked(forks, tmp_path):
    (namesake := tmp_path / "killpoint-reference").write_text("#!/bin/sh\nexit 42\n")
    namesake.chmod(0o755)
    process = forks.start([str(namesake)], env={}, cwd=tmp_path, output=subprocess.DEVNULL)
    until(lambda: not process.alive())
    assert process.poll() == 42
