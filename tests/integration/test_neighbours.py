"""Sharing a machine with another run, and with another user."""

import contextlib
import json
import os
import socket
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest
from command import Command, until

NOBODY = 65534


@pytest.mark.long
def test_two_runs_at_once_on_a_cold_cache(tmp_path):
    env = {"KILLPOINT_CACHE": str(tmp_path / "cache")}
    sweep = ("sweep", "--faults", "kill-after", "--", "killpoint-reference", "submit", "--name", "pi")
    sound, leaky = (Command(tmp_path, *sweep, *more, env=env) for more in ((), ("--defect", "no-rollback")))
    until(lambda: sound.process.poll() is not None and leaky.process.poll() is not None, seconds=1200)
    assert (sound.finish().status, leaky.finish().status) == (0, 1)
    reports = [json.loads(file.read_text()) for file in tmp_path.glob("killpoint-runs/2*/report.json")]
    assert sorted(len(report["findings"]) for report in reports) == [0, 1]
    assert not list((tmp_path / "cache").glob(".partial-*"))


def as_nobody(files, sockets):
    """What another user can read, and where it can connect."""
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    read, reached = {}, []
    for file in files:
        with contextlib.suppress(PermissionError):
            read[file] = file.read_bytes()
    for path in sockets:
        with contextlib.suppress(PermissionError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            reached.append(path)
    return read, reached


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_reaches_neither_the_credentials_nor_etcd(tmp_path, tools):
    script = (
        "cp $KUBECONFIG own; touch started; until test -e go; do sleep 0.05; done; kubectl run a --image=a"
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as name, socket.socket(socket.AF_UNIX) as bait:
        (public := Path(name)).chmod(0o777)
        mask = os.umask(0)  # as careless as a user can be
        try:
            options = ("--faults", "kill-before", "--checks", "garbage-collection")
            env = tools | {"TMPDIR": name}
            command = Command(tmp_path, "sweep", *options, "--", "sh", "-c", script, env=env)
            (public / "note").write_text("anyone can read this")
            bait.bind(str(public / "bait"))
            bait.listen()
        finally:
            os.umask(mask)
        try:
            until((tmp_path / "started").exists, seconds=120)
            running = [process for process in command.descendants() if process.info["name"] != "sleep"]
            files = [path for path in public.rglob("*") if path.is_file()]
            sockets = [path for path in public.rglob("*") if path.is_socket()]
            of_processes = [Path(f"/proc/{p.pid}/{part}") for p in running for part in ("cmdline", "environ")]
            with ProcessPoolExecutor(1, get_context("fork")) as other:
                read, reached = other.submit(as_nobody, files + of_processes, sockets).result()
            users = [json.loads(f.read_text())["users"][0] for f in files if f.name == "kubeconfig"]
            [etcd] = [process for process in running if process.info["name"] == "etcd"]
            assert not [c for c in etcd.net_connections("inet") if c.status == psutil.CONN_LISTEN]
        finally:
            (tmp_path / "go").touch()
            outcome = command.finish()
    assert outcome.status == 0
    assert "etcd:0" in {path.name for path in sockets}
    assert reached == [public / "bait"]
    assert {file.name for file in read} == {"note", "cmdline"}
    assert len(users) == 2  # the administrator's, and the trial's
    assert not [user for user in users if user["user"]["token"].encode() in b"".join(read.values())]
