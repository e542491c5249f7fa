"""Process trees die whole, whoever asks and however killpoint ends."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from command import until

from killpoint.actors.runner import CommandRunner
from killpoint.base import progress
from killpoint.model.job import Job
from killpoint.process.processes import Process, child_env

# Each prints the id of a grandchild that has escaped in a different way.
ESCAPES = {
    "new session, orphaned": "setsid sh -c 'echo $$; exec sleep 600' & exit 0",
    "no environment, orphaned": "env -i /bin/sh -c 'echo $$; exec sleep 600' & exit 0",
    "new session, no environment": "setsid env -i /bin/sh -c 'echo $$; exec sleep 600' & wait",
    "new session, no environment, orphaned": "(env -i setsid /bin/sh -c 'echo $$; exec sleep 600' &); exit 0",
}


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def shell():
    """Starts a script, and gives its Process and its output."""
    with contextlib.ExitStack() as stack:

        def start(script):
            read, write = os.pipe()
            process = Process(["sh", "-c", script], env=child_env(), output=write)
            os.close(write)
            stack.callback(process.kill)
            return process, stack.enter_context(os.fdopen(read))

        yield start


def test_output_and_status_are_reported(shell):
    process, output = shell("echo out; echo err >&2; cat; exit 7")
    assert output.read() == "out\nerr\n"
    until(lambda: process.poll() is not None)
    assert process.poll() == 7
    process.kill()
    assert process.poll() == 7


def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        Process([str(tmp_path / "absent")], env={}, output=subprocess.DEVNULL)


@pytest.mark.parametrize("escape", ESCAPES)
def test_kill_reaches_a_detached_grandchild_and_no_other_tree(shell, escape):
    bystander, _ = shell("sleep 600")
    process, output = shell(ESCAPES[escape])
    grandchild = int(output.readline())
    if "orphaned" in escape:
        until(lambda: process.poll() == 0)
    assert alive(grandchild)
    process.kill()
    assert not alive(grandchild)
    assert bystander.poll() is None


def test_a_tree_is_alive_and_busy_until_its_last_process_ends(shell):
    process, output = shell("(env -i setsid /bin/sh -c 'echo $$; while :; do :; done' &); exit 3")
    daemon = int(output.readline())
    until(lambda: process.poll() == 3)
    assert process.alive()
    assert process.busy()
    os.kill(daemon, signal.SIGKILL)
    until(lambda: not process.alive())
    assert process.poll() == 3


def test_sigterm_goes_to_the_first_process_alone(shell):
    process, output = shell("sleep 600 & echo $!; wait")
    child = int(output.readline())
    process.terminate()
    until(lambda: process.poll() == -signal.SIGTERM)
    assert alive(child)


def test_a_program_starts_with_no_signal_blocked_and_none_of_ours_ignored(shell):
    _, output = shell("exec grep -E '^Sig(Blk|Ign)' /proc/self/status")
    blocked, ignored = (int(line.split()[1], 16) for line in output)
    assert not blocked
    assert not [n for n in (signal.SIGPIPE, signal.SIGCHLD, signal.SIGTERM) if ignored >> (n - 1) & 1]


def test_a_large_environment_and_bytes_that_are_no_text_arrive(tmp_path):
    env = {f"V{number}": "x" * 100_000 for number in range(5)} | {"ODD": "\udcff"}
    with (tmp_path / "log").open("wb") as log:
        process = Process(["/bin/sh", "-c", 'printf %s "${#V4} $ODD"'], env=env, output=log)
    until(lambda: not process.alive())
    assert (tmp_path / "log").read_bytes() == b"100000 \xff"


def test_a_runner_has_all_the_output_once_it_is_killed(tmp_path):
    command = ["sh", "-c", "(setsid sh -c 'seq 30000; : > printed; exec sleep 600' &)"]
    runner = CommandRunner(Job(subject="a", name="a", folder=tmp_path, command=command), str)
    assert not runner.alive()
    runner.start({"kubeconfig": "config"})
    until(lambda: (tmp_path / "printed").exists() and runner.poll() == 0)
    assert runner.alive()
    runner.kill()
    assert not runner.alive()
    assert (output := runner.output()).endswith("\n30000\n")
    assert runner.close() == output


def test_kill_outruns_a_tree_that_keeps_forking(shell):
    process, output = shell("for i in $(seq 300); do setsid sleep 600 & echo $!; done; wait")
    first = output.readline()
    process.kill()
    # The pipe ends only when every process that inherited it is gone.
    assert not [pid for pid in (first + output.read()).split() if alive(int(pid))]


@pytest.mark.parametrize("again", ['exec sh "$0"', 'sh "$0" &'], ids=["exec", "fork and exit"])
def test_kill_reaches_an_orphan_that_never_holds_still(shell, tmp_path, again):
    script = tmp_path / "hopper"
    script.write_text(again)
    try:
        for _ in range(30):
            process, output = shell(f"setsid sh -c 'echo up; exec sh {script}' & exit 0")
            output.readline()
            process.kill()
            # A survivor holds the pipe open.
            assert select.select([output], [], [], 5)[0]
            assert output.read() == ""
    finally:
        script.unlink()  # which ends a survivor


def test_it_outlives_its_thread_and_many_threads_can_kill_it(shell):
    started = []
    thread = threading.Thread(target=lambda: started.append(shell("echo up; sleep 600")))
    thread.start()
    thread.join()
    process, output = started[0]
    assert output.readline() == "up\n"
    assert process.poll() is None
    with ThreadPoolExecutor(4) as pool:
        statuses = set(pool.map(lambda _: process.kill() or process.poll(), range(4)))
    assert statuses == {-signal.SIGKILL}


def test_busy_tells_a_working_descendant_from_a_waiting_one(shell):
    working, _ = shell("setsid sh -c 'while :; do :; done' & wait")
    waiting, output = shell("echo up; sleep 600")
    output.readline()
    until(lambda: psutil.Process(working.pid).status() == psutil.STATUS_SLEEPING and working.busy())
    until(lambda: not waiting.busy())
    working.kill()
    assert not working.busy()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, None])
def test_trees_and_folders_go_however_their_owner_ends(ending):
    script = f"""
import signal, sys
from killpoint.process import processes
signal.signal(signal.SIGINT, signal.default_int_handler)
print(processes.scratch(), flush=True)
for script in {list(ESCAPES.values())!r}:
    processes.Process(["sh", "-c", script], env=processes.child_env(), output=1)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        pids = [int(owner.stdout.readline()) for _ in ESCAPES]
        pids += [child.pid for child in psutil.Process(owner.pid).children()]
        assert folder.is_dir()
        if ending:
            owner.send_signal(ending)
            owner.wait(20)
    until(lambda: not any(map(alive, pids)) and not folder.exists())


def test_children_get_no_way_to_the_ambient_cluster(monkeypatch):
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("NO_PROXY", "a.invalid")
    monkeypatch.setenv("no_proxy", "b.invalid, localhost")
    env = child_env({"EXTRA": "1"})
    assert "ambient" not in env.values()
    assert env["NO_PROXY"] == env["no_proxy"] == "a.invalid,b.invalid,localhost,127.0.0.1"
    assert env["EXTRA"] == "1"


def test_a_short_step_is_silent_and_a_long_one_reports(monkeypatch, tmp_path):
    log = tmp_path / "stderr"
    with log.open("w") as stderr:
        monkeypatch.setattr(sys, "__stderr__", stderr)
        monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
        with progress.step("Short", estimate=5):
            pass
        assert log.read_text() == ""
        with progress.step("Building", estimate=300) as step:
            step.update("4 of 9 packages")
            until(lambda: "Building: 4 of 9 packages" in log.read_text())
    lines = log.read_text().splitlines()
    assert lines[0] == "Building (about 5 min) ..."
    assert lines[-1].startswith("Building: done in ")
