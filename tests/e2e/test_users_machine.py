"""A command harms nothing around it: not the user's files, nor the log that it prints to."""

import os
import re
import shutil
import signal
import subprocess
from importlib import metadata
from pathlib import Path

import psutil
import pytest
from command import BIN, Command, killpoint, until

STORED = Path(__file__).parents[1] / "stored" / "v1"
RESULTS = {"report.json", "junit.xml", "report.md", "report.html"}
CI_COMMANDS = (
    "printf '::error::a\\n  ::add-mask::b\\nx\\r::error::c ##[error]d ##vso[task.complete]e\\n'; exit 1"
)


@pytest.fixture
def used(tmp_path):
    """The folder `out`, with a run in it."""
    assert killpoint(tmp_path, "judge", STORED, "--out", "out").status == 1
    assert results(tmp_path / "out") >= RESULTS
    return tmp_path / "out"


def results(folder):
    return {path.name for path in folder.rglob("[!.]*") if path.is_file()}


def write_test(folder, body, command="true"):
    mark = f"@pytest.mark.killpoint('mine', command={['sh', '-c', command]!r}, settle=0.5)"
    (folder / "test_mine.py").write_text(f"import pytest\n{mark}\ndef test_it(killpoint):\n    {body}\n")


def ci_commands(outcome):
    lines = (outcome.stdout + outcome.stderr).splitlines()
    return [line for line in lines if re.search(r"^\s*::|##\w*\[", line)]


def test_version(tmp_path):
    outcome = killpoint(tmp_path, "--version")
    assert (outcome.status, outcome.stdout) == (0, f"killpoint {metadata.version('killpoint')}\n")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("sweep", "--out", ".", "--", "true"), "report.md"),
        (("judge", STORED, "--out", "."), "report.md"),
        (("report", STORED, "--out", "."), "index.html"),
    ],
)
def test_a_users_file_is_not_replaced(tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    outcome = killpoint(tmp_path, *command)
    [error] = outcome.errors
    assert (outcome.status, name in error, (tmp_path / name).read_text()) == (2, True, "mine")


@pytest.mark.parametrize(
    "command",
    [
        ("sweep", "--jobs", "0", "--out", "out", "--", "true"),
        ("run", "--no-such-option", "--out=out"),
        ("judge", "absent", "--out", "out"),
    ],
)
def test_a_refused_command_leaves_no_old_results(tmp_path, used, command):
    assert killpoint(tmp_path, *command).status == 2
    assert not results(used)


@pytest.mark.parametrize(
    "command",
    [
        ("judge", "out", "--out", "out"),
        ("replay", "./out/", "clean", "--out=out"),
        ("report", "out", "--out", "out"),
        ("run", "--out", "out", "--help"),
        ("sweep", "--jobs", "0", "true", "--out", "out"),
    ],
)
def test_an_input_or_a_folder_that_is_only_mentioned_is_kept(tmp_path, used, command):
    before = results(used)
    killpoint(tmp_path, *command)
    assert results(used) == before


def test_pytest_clears_the_folders_of_earlier_workers_too(tmp_path, used):
    shutil.copytree(shutil.copytree(used, tmp_path / "copy"), used / "gw3")
    write_test(tmp_path, "pass")
    outcome = killpoint(tmp_path, "--killpoint-out=out", "--killpoint-with=nonsense", program="pytest")
    assert outcome.status == 2
    assert not results(used)


def test_a_killed_run_leaves_no_old_verdict_and_no_daemon(tmp_path, used):
    old = results(used) - {"report.json"}
    daemon = "(env -i setsid /bin/sh -c 'echo $$ > new; mv new pid; exec sleep 600' &); sleep 600"
    command = Command(tmp_path, "sweep", "--out", "out", "--jobs", "1", "--", "sh", "-c", daemon)
    until((tmp_path / "pid").exists)
    pid = int((tmp_path / "pid").read_text())
    command.process.send_signal(signal.SIGKILL)
    until(lambda: not command.descendants())
    command.finish()
    assert not psutil.pid_exists(pid)
    assert not results(used) & old


@pytest.mark.parametrize(
    "command",
    [("killpoint", "sweep", "--settle", "0.5", "--", "sh", "-c", ". ./client.sh"), ("pytest", "-ra")],
)
def test_a_subjects_output_is_no_ci_command(tmp_path, command):
    (tmp_path / "client.sh").write_text(CI_COMMANDS)  # on the command line it would be hidden as a secret
    write_test(tmp_path, "killpoint.sweep()", ". ./client.sh")
    outcome = killpoint(tmp_path, *command[1:], program=command[0])
    assert "[error]d" in outcome.stdout
    assert not ci_commands(outcome)


def test_an_error_is_no_ci_command(tmp_path):
    outcome = killpoint(tmp_path, "judge", "a\n::error::b ##[error]c")
    assert "[error]c" in outcome.stderr
    assert not ci_commands(outcome)


@pytest.mark.parametrize("ending", ["skip", "xfail", "exit"])
def test_a_reason_is_no_ci_command_under_pytest(tmp_path, ending):
    write_test(tmp_path, f"pytest.{ending}('a\\n::error::b #' + '#[error]c')")
    outcome = killpoint(tmp_path, "-ra", program="pytest")
    assert "[error]c" in outcome.stdout + outcome.stderr
    assert not ci_commands(outcome)


@pytest.mark.parametrize("full", [False, True], ids=["closed pipe", "full disk"])
def test_trouble_with_stdout_costs_no_report(tmp_path, full):
    if full:
        stdout = os.open("/dev/full", os.O_WRONLY)
    else:
        reading, stdout = os.pipe()
        os.close(reading)
    argv = [BIN / "killpoint", "judge", STORED, "--known-failures", STORED / "known.yaml", "--out", tmp_path]
    done = subprocess.run(argv, stdout=stdout, stderr=subprocess.PIPE, text=True)
    os.close(stdout)
    error = "killpoint: cannot write to standard output: No space left on device\n"
    assert (done.returncode, done.stderr) == ((3, error) if full else (0, ""))
    assert results(tmp_path) >= RESULTS


def test_a_slow_reader_of_a_non_blocking_pipe_gets_all_the_output():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    script = "from killpoint.base import console\nwith console.guarded(): print('x' * 2**22)"
    with subprocess.Popen([BIN / "python", "-c", script], stdout=writing), os.fdopen(reading, "rb") as pipe:
        os.close(writing)
        assert len(pipe.read()) == 2**22 + 1


@pytest.mark.parametrize(
    "command",
    [
        ("killpoint", "sweep", "--cluster", "kubeconfig", "--", "true"),
        ("killpoint", "run"),
        ("killpoint", "replay", STORED, "clean"),
        ("killpoint", "cluster", "up"),
        ("pytest", "-p", "elsewhere"),
    ],
)
def test_another_system_is_refused(tmp_path, command):
    (tmp_path / "elsewhere.py").write_text(
        "import sys, types\nfrom killpoint.process import processes\n"
        "processes.sys = types.SimpleNamespace(platform='darwin')\n"
    )
    (tmp_path / "sitecustomize.py").write_text("import elsewhere")
    write_test(tmp_path, "killpoint.sweep()")
    outcome = killpoint(tmp_path, *command[1:], program=command[0], env={"PYTHONPATH": str(tmp_path)})
    assert outcome.status == 3
    assert "needs Linux" in outcome.stdout + outcome.stderr
