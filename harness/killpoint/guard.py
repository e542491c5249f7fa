"""Finds and ends process trees. As a script, it does so for a killpoint that has died.

The script runs without site-packages, so this file imports the standard library only.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

# A process in disk wait cannot be killed. It has its SIGKILL, so it will never run again.
_KILL_PATIENCE = 10
_UNDO_PATIENCE = 900


class Stat(NamedTuple):
    state: bytes
    parent: int
    session: int
    threads: int
    started: int  # clock ticks since boot


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - pathlib would double a scan's cost
            return file.read()
    except OSError:  # gone, or another user's
        return b""


def stat(entry: int | str) -> Stat | None:
    fields = _read(f"/proc/{entry}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    return Stat(fields[0], int(fields[1]), int(fields[3]), int(fields[17]), int(fields[19]))


def numbered(folder: str = "/proc") -> set[int]:
    try:
        return {int(name) for name in os.listdir(folder) if name.isdigit()}  # noqa: PTH208
    except OSError:
        return set()


def members(pids: Iterable[int], sessions: Collection[int], marker: str, since: int) -> set[int]:
    """The living among `pids` that are in one of the sessions, inherited the marker, or descend from such."""
    young = {pid: s for pid in pids if (s := stat(pid)) and s.started >= since}
    found = {
        pid
        for pid, s in young.items()
        if s.session in sessions or marker.encode() in _read(f"/proc/{pid}/environ")
    }
    while children := {pid for pid, s in young.items() if s.parent in found} - found:
        found |= children
    # The first thread shows as a zombie while the others still hold the files and sockets.
    return {pid for pid in found if young[pid].state not in b"ZX" or young[pid].threads > 1}


def kill(sessions: Collection[int], marker: str, since: int) -> None:
    # Freeze first: a dead parent no longer tells whose child a process is.
    for leader in sessions:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGSTOP)
    known = set(sessions)
    deadline = time.monotonic() + _KILL_PATIENCE
    while (living := members(numbered(), known, marker, since)) and time.monotonic() < deadline:
        for pid in living:
            with contextlib.suppress(OSError):
                known.add(os.getsid(pid))
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def main(marker: str, since: int) -> None:
    held: dict[str, set[str]] = {"session": set(), "folder": set(), "command": set()}
    for line in sys.stdin:
        with contextlib.suppress(ValueError):  # a line cut short by the kill
            kind, value, keep = json.loads(line)
            (held[kind].add if keep else held[kind].discard)(value)
    kill({int(pid) for pid in held["session"]}, marker, since)
    for command in held["command"]:  # for what is no process of ours: containers, objects in a cluster
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            argv, cwd = json.loads(command)
            subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, timeout=_UNDO_PATIENCE)
    for folder in held["folder"]:
        shutil.rmtree(folder, ignore_errors=True)
    # A child that was between fork and exec has its marker by now.
    kill((), marker, since)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
