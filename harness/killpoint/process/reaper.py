"""A script that starts programs for killpoint, and ends all that they started, even if killpoint dies.

For each program it forks a subreaper. The kernel hands that every orphan of the program's tree, so a tree is
whatever descends from its subreaper. Given an entry point, the script imports it once, and a fork calls it in
place of an exec. It runs without site-packages, so it imports only what needs none.
"""

import codecs
import contextlib
import gc
import os
import pickle
import pkgutil
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])

from killpoint.process import namespaces as ns

# A process in disk wait cannot be killed. It has its SIGKILL, so it will never run again.
KILL_SECONDS = 10
_UNDO_SECONDS = 900
_PR_SET_CHILD_SUBREAPER = 36


def _threads(pid: int, file: str) -> Iterator[bytes]:
    with contextlib.suppress(OSError):  # it has gone
        for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/{file}", "rb", 0) as opened:  # noqa: PTH123
                yield opened.read()


def descendants(pid: int) -> list[int]:
    """Parents come before their children."""
    found = [pid]
    for parent in found:
        found.extend(int(child) for listed in _threads(parent, "children") for child in listed.split())
    return found[1:]


def is_working(pid: int) -> bool:
    """Whether any of its threads is runnable or waits for the disk."""
    return any(stat.rpartition(b") ")[2][:1] in (b"R", b"D") for stat in _threads(pid, "stat"))


def _reap(statuses: dict[int, int]) -> bool:
    """Collect the children that have ended, and tell whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _kill_descendants(statuses: dict[int, int]) -> None:
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        tree = descendants(os.getpid())
        for number in (signal.SIGSTOP, signal.SIGKILL):  # none may act on the death of another
            for pid in tree:
                with contextlib.suppress(OSError):
                    # A signal to a group also reaches what is being forked in it.
                    group = os.getpgid(pid)
                    os.kill(-group if group > 1 and group != os.getpgrp() else pid, number)
        if not _reap(statuses):
            return
        time.sleep(0.001)


def _mount(mounts: dict[bytes, bytes]) -> None:
    """Lay folders over others, for this process and its descendants alone."""
    ns.unshare(ns.NEWNS)
    ns.libc("mount", None, b"/", None, ns.REC | ns.SLAVE, None)
    for target, source in mounts.items():
        ns.libc("mount", source, target, None, ns.BIND, None)


def _tell(owner: socket.socket, message: object) -> None:
    with contextlib.suppress(OSError):
        owner.sendall(pickle.dumps(message))


def _watch(owner: socket.socket, first: int) -> None:
    """Until the tree has ended. A byte from the owner asks for SIGTERM, and its hanging up for the kill."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    _tell(owner, (os.getpid(), first))
    statuses: dict[int, int] = {}
    running = True
    with contextlib.suppress(ConnectionError):
        while _reap(statuses):
            if running and first in statuses:
                running = False
                _tell(owner, statuses[first])
            statuses.clear()
            if woken in select.select([owner.fileno(), woken], [], [])[0]:
                os.read(woken, 4096)
            elif not owner.recv(1):
                break
            elif running:
                with contextlib.suppress(PermissionError):  # it has become another user
                    os.kill(first, signal.SIGTERM)
    _kill_descendants(statuses)
    if running:
        _tell(owner, statuses.get(first, -signal.SIGKILL))


def _start(owner: socket.socket, stdin: int, output: int, *, forked: bool) -> None:
    """Be a tree's subreaper, and exit with it. Returns only in a `forked` program."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        with owner.makefile("rb") as request:
            argv, env, cwd, mounts = pickle.load(request)
        ns.libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        if mounts:
            _mount(mounts)
        os.chdir(cwd)
        if not forked:
            # The name keeps it from being collected, which would reap it.
            program = subprocess.Popen(
                argv, env=env, stdin=stdin, stdout=output, stderr=output, start_new_session=True
            )
            first = program.pid
        elif not (first := os.fork()):
            os.setsid()
            owner.close()
            for number, descriptor in enumerate((stdin, output, output)):
                os.dup2(descriptor, number)
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            os.environb.clear()
            os.environb.update(env)
            sys.argv[:] = map(os.fsdecode, argv)
            return
        os.close(stdin)
        os.close(output)
        _outlast_signals()
        _watch(owner, first)
    except Exception as error:
        _tell(owner, error)
    owner.close()  # now, since leaving a mount namespace takes a while
    os._exit(0)


def _outlast_signals() -> None:
    """Whoever signals all of killpoint's processes still wants the trees ended. An exec resets a handler."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)


def serve(main: Callable[[], Any] | None) -> Any:
    """Returns in the server when killpoint hangs up, and in each fork with what `main` returns."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a fork that kept the socket would hide the server's death
    ns.libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # for a tree whose own subreaper is killed
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    if main:
        codecs.lookup("idna")  # the first connection would import it
    else:
        _outlast_signals()
    gc.freeze()  # or a collection would copy every page
    held: dict[str, set[Any]] = {"folder": set(), "command": set()}
    while (received := socket.recv_fds(requests, 2**17, 3))[0]:
        message, descriptors, *_ = received
        if not descriptors:
            kind, value, keep = pickle.loads(message)
            (held[kind].add if keep else held[kind].discard)(value)
            continue
        with contextlib.suppress(BlockingIOError):  # no more processes: the owner sees its socket close
            if not os.fork():
                requests.close()
                _start(socket.socket(fileno=descriptors[0]), *descriptors[1:], forked=main is not None)
                break
        for descriptor in descriptors:
            os.close(descriptor)
    else:
        return _clean_up(held["command"], held["folder"])
    assert main
    return main()


def _clean_up(commands: set[Any], folders: set[Any]) -> int:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _kill_descendants({})
    for argv, cwd in commands:  # for what is no process of ours: containers, objects in a cluster
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run(argv, cwd=cwd, timeout=_UNDO_SECONDS)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(serve(pkgutil.resolve_name(sys.argv[1]) if sys.argv[1:] else None))
