"""Finds and ends process trees. As a script, it does so for a killpoint that has died.

The script runs without site-packages, so this file imports the standard library only.
"""

import contextlib
import functools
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
_EXEC_PATIENCE = 2
_UNDO_PATIENCE = 900
_PAGE = 4096


class Stat(NamedTuple):
    state: bytes
    parent: int
    group: int
    session: int
    threads: int
    started: int  # clock ticks since boot
    environment: int | None  # its size, or None while exec lays it out


def _read(path: str) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # a file object would double a scan's cost
        try:
            content = os.read(descriptor, _PAGE)
            while len(content) >= _PAGE and (more := os.read(descriptor, 16 * _PAGE)):
                content += more
        finally:
            os.close(descriptor)
    except OSError:  # gone, or another user's
        return None
    return content


def is_working(pid: int) -> bool:
    """Whether any of its threads is runnable or waits for the disk."""
    stats = (_read(f"/proc/{pid}/task/{thread}/stat") or b"" for thread in numbered(f"/proc/{pid}/task"))
    return any(line.rpartition(b") ")[2][:1] in (b"R", b"D") for line in stats)


def stat(entry: int | str) -> Stat | None:
    fields = (_read(f"/proc/{entry}/stat") or b"").rpartition(b")")[2].split()
    if not fields:
        return None
    parent, group, session, threads, started, memory, code, begin, end = (
        int(fields[number - 3])
        for number in (4, 5, 6, 20, 22, 23, 26, 50, 51)  # as proc(5) counts them
    )
    return Stat(
        fields[0], parent, group, session, threads, started, None if memory and not code else end - begin
    )


@functools.cache
def _exec_shows() -> bool:
    """Under a sandbox that emulates /proc, every process may look as if it were in an exec."""
    own = stat("self")
    return own is not None and own.environment is not None


def _inherited(pid: int, marker: str) -> bool:
    """An environment that is read during an exec comes out empty or cut short, so it is read again."""
    deadline = time.monotonic() + _EXEC_PATIENCE * _exec_shows()
    while (environment := _read(f"/proc/{pid}/environ")) is not None:
        if marker.encode() in environment:
            return True
        if not (now := stat(pid)) or now.environment == len(environment) or time.monotonic() > deadline:
            break
        time.sleep(0.0002)
    return False


def numbered(folder: str = "/proc") -> set[int]:
    try:
        return {int(name) for name in os.listdir(folder) if name.isdigit()}  # noqa: PTH208
    except OSError:
        return set()


def members(pids: Iterable[int], sessions: Collection[int], marker: str, since: int) -> dict[int, Stat]:
    """The living among `pids` that are in one of the sessions, inherited the marker, or descend from such."""
    return _members(_young(pids, since), sessions, marker)


def _young(pids: Iterable[int], since: int) -> dict[int, Stat]:
    return {pid: s for pid in pids if (s := stat(pid)) and s.started >= since}


def _members(young: dict[int, Stat], sessions: Collection[int], marker: str) -> dict[int, Stat]:
    found = {pid for pid, s in young.items() if s.session in sessions or _inherited(pid, marker)}
    while children := {pid for pid, s in young.items() if s.parent in found} - found:
        found |= children
    # The first thread shows as a zombie while the others still hold the files and sockets.
    return {pid: young[pid] for pid in found if young[pid].state not in b"ZX" or young[pid].threads > 1}


def kill(sessions: Collection[int], marker: str, since: int) -> None:
    # Freeze first: a dead parent no longer tells whose child a process is.
    for leader in sessions:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGSTOP)
    known = set(sessions)
    deadline = time.monotonic() + _KILL_PATIENCE
    cleared: set[int] = set()
    elders: set[int] = set()
    # One that forks and exits during a scan is missed by it, so those born meanwhile are looked at too.
    while (unseen := numbered() - cleared) and time.monotonic() < deadline:
        young = _young(unseen, since)
        elders |= unseen - young.keys()
        living = _members(young, known, marker)
        cleared = elders if living else cleared | unseen
        for pid, member in living.items():
            known.add(member.session)
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(OSError):
                if member.group > 1:  # 0 and 1 would mean our own group, and everyone
                    os.killpg(member.group, signal.SIGKILL)
        if living:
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
