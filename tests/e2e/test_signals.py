"""Ctrl-C, SIGTERM or SIGKILL at any moment leaves nothing but a readable report, and the next run works."""

import http.server
import json
import random
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from command import Command, killpoint, until

from killpoint.programs import cache
from killpoint.programs.pins import PACKAGES

POD = "kubectl run driver --image=busybox"
SWEEP = ("sweep", "--", "killpoint-reference", "submit", "--name", "pi")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
each_signal = pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)


def stop(command, number):
    """`finish` sees to it that no process, scratch folder or traceback is left."""
    command.process.send_signal(number)
    until(lambda: not command.descendants())
    outcome = command.finish()
    assert outcome.status in (3, -number)
    return outcome


def has_begun(command):
    """Whether Python has got as far as killpoint's first lines, which catch SIGTERM."""
    status = Path(f"/proc/{command.process.pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (signal.SIGTERM - 1) & 1


def entries(folder):
    return {path.name for path in folder.glob("*")} - {".locks"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_finished_trials_are_kept(tmp_path, tools, number):
    script = f"{POD} || true; echo >> starts; [ $(wc -l < starts) -lt 5 ] || sleep 600"  # 3 are clean
    options = ("--jobs", 1, "--faults", "reject=403,reject=500", "--checks", "garbage-collection")
    command = Command(tmp_path, "sweep", *options, "--", "sh", "-c", script, env=tools)
    report = tmp_path / "killpoint-runs/latest/report.json"
    until(lambda: report.exists() and len(json.loads(report.read_text())["trials"]) == 2, seconds=120)
    outcome = stop(command, number)
    assert outcome.errors == ["killpoint: interrupted"] * (number == signal.SIGINT)
    assert outcome.faults() == outcome.faults(verdict="pass") == {"clean", "reject@1"}
    assert outcome.report["complete"] is False
    assert killpoint(tmp_path, "report", "killpoint-runs/latest", "--out", "merged").status == 3


def test_an_interrupt_while_it_loads_is_one_line(tmp_path):
    (tmp_path / "typer.py").write_text("import os, time; os.mknod('loading'); time.sleep(600)")
    command = Command(tmp_path, *SWEEP, env={"PYTHONPATH": str(tmp_path)})
    until((tmp_path / "loading").exists)
    assert stop(command, signal.SIGINT).errors == ["killpoint: interrupted"]


@pytest.mark.parametrize("number", SIGNALS[:2], ids=lambda number: number.name)
def test_an_interrupt_in_a_finalizer_is_not_lost(tmp_path, number):
    (tmp_path / "typer.py").write_text(
        "import os, time\n"
        "class Slow:\n"
        "    def __del__(self):\n"
        "        os.mknod('finalizing')\n"
        "        time.sleep(90)\n"
        "Slow()\n"
        "time.sleep(90)\n"
    )
    command = Command(tmp_path, *SWEEP, env={"PYTHONPATH": str(tmp_path)})
    until((tmp_path / "finalizing").exists)
    assert stop(command, number).stderr == "killpoint: interrupted\n"


def test_an_interrupt_while_it_lists_the_kinds_is_one_line(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import asyncio, pathlib, killpoint.kube.informer\n"
        "async def stall(*_, **__):\n"
        "    pathlib.Path('listing').touch()\n"
        "    await asyncio.Event().wait()\n"
        "killpoint.kube.informer.Informer.relist = stall\n"
    )
    command = Command(tmp_path, *SWEEP, env={"PYTHONPATH": str(tmp_path)})
    until((tmp_path / "listing").exists, seconds=120)
    outcome = stop(command, signal.SIGINT)
    assert outcome.stderr.splitlines()[-1] == "killpoint: interrupted"


def test_sigkill_leaves_no_process(tmp_path):
    command = Command(tmp_path, "sweep", "--", "sh", "-c", "setsid sleep 600 & touch started; sleep 600")
    until((tmp_path / "started").exists, seconds=120)
    assert {"etcd", "kube-apiserver", "sleep"} <= {p.info["name"] for p in command.descendants()}
    command.process.kill()
    until(lambda: not command.descendants())
    assert command.finish().status == -signal.SIGKILL


@pytest.mark.parametrize(
    "rounds", [pytest.param(6, marks=pytest.mark.long), pytest.param(45, marks=pytest.mark.slow)]
)
def test_any_moment(tmp_path, rounds):
    draw = random.Random(rounds)
    for index in range(rounds):
        command = Command(tmp_path, *SWEEP)
        until(lambda command=command: has_begun(command))
        try:
            command.process.wait(7 * draw.random() ** 2)  # most moments are early, where most happens
        except subprocess.TimeoutExpired:
            command.process.send_signal(SIGNALS[index % 3])
        until(lambda command=command: not command.descendants())
        assert command.finish().status in (0, 3, -SIGNALS[index % 3])
    for file in tmp_path.glob("killpoint-runs/*/report.json"):
        assert {trial["verdict"] for trial in json.loads(file.read_text())["trials"]} <= {"pass"}
    assert killpoint(tmp_path, *SWEEP).status == 0


@pytest.fixture
def stalling_channel(tmp_path):
    """Sends the first half of a package, which is enough to unpack some of it."""
    (tmp_path / "part").write_bytes(random.randbytes(2**21))
    package = subprocess.check_output(["tar", "-cj", "part"], cwd=tmp_path)
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(package)))
            self.end_headers()
            self.wfile.write(package[: len(package) // 2])
            over.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {"KILLPOINT_CONDA_CHANNEL": f"http://127.0.0.1:{server.server_port}/", "NO_PROXY": "127.0.0.1"}
        over.set()
        server.shutdown()


@each_signal
def test_in_a_download(tmp_path, stalling_channel, number):
    assert PACKAGES["etcd"].format == "tar.bz2"
    folder = tmp_path / "cache"
    command = Command(tmp_path, *SWEEP, env=stalling_channel | {"KILLPOINT_CACHE": str(folder)})
    until(lambda: list(folder.glob(".partial-*/entry/part")))
    stop(command, number)
    assert entries(folder) == set()


@pytest.mark.schedulers
def test_in_a_build(tmp_path):
    assert killpoint(tmp_path, "doctor", "--install", "--with", "yunikorn").status == 0
    (folder := tmp_path / "cache").mkdir()
    for name in entries(cache.root()):
        if not name.startswith(("yunikorn", ".")):
            (folder / name).symlink_to(cache.root() / name)
    before, env = entries(folder), {"KILLPOINT_CACHE": str(folder)}
    install = ("doctor", "--install", "--with", "yunikorn")
    for number in SIGNALS:
        command = Command(tmp_path, *install, env=env)
        until(lambda command=command: any(p.info["name"] == "link" for p in command.descendants()), 1200)
        stop(command, number)
        assert entries(folder) == before
    assert killpoint(tmp_path, *install, env=env).status == 0
    assert len(entries(folder) - before) == 1
