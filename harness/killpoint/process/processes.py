"""Child processes and scratch folders that cannot outlive killpoint, even when it gets SIGKILL."""

import atexit
import contextlib
import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Self

from killpoint.process import reaper

# Each tree inherits a variable of its own, named with this prefix. It survives setsid and re-parenting.
_MARKER = f"KILLPOINT_TREE_{secrets.token_hex(8)}_"
_AMBIENT_CLUSTER = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG")

_serials = itertools.count()
_guard_lock = threading.Lock()
_guard: "subprocess.Popen[bytes] | None" = None


def _start_time(pid: int) -> int:
    stat = reaper.stat(pid)
    return stat.started if stat else 0


def _guard_pipe() -> IO[bytes]:
    global _guard
    with _guard_lock:
        if _guard is None:
            _guard = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__, _MARKER, str(_start_time(os.getpid()))],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )
            atexit.register(_guard.communicate)  # closes the pipe, and waits for the clean-up
        assert _guard.stdin
        return _guard.stdin


def _tell_guard(kind: str, value: object, *, keep: bool) -> None:
    # A short write to a pipe is atomic. Once the pipe is closed, the guard has done its work.
    with contextlib.suppress(BrokenPipeError, ValueError):
        _guard_pipe().write(json.dumps([kind, str(value), keep]).encode() + b"\n")


def scratch(prefix: str = "killpoint-", parent: Path | None = None) -> Path:
    """A new folder that only this user can read. It goes with `discard`, or with killpoint."""
    folder = Path(parent or tempfile.gettempdir(), prefix + secrets.token_hex(8)).absolute()
    _tell_guard("folder", folder, keep=True)  # first, or a kill in between would leave it
    folder.mkdir(mode=0o700)
    return folder


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _tell_guard("folder", folder, keep=False)


class Undo:
    """A command that is run if killpoint dies inside this context."""

    def __init__(self) -> None:
        self._folder = scratch()
        self._commands: list[str] = []

    def on_death(self, argv: Sequence[str]) -> None:
        self._commands.append(json.dumps([argv, str(self._folder)]))
        _tell_guard("command", self._commands[-1], keep=True)

    def cancel(self) -> None:
        while self._commands:
            _tell_guard("command", self._commands.pop(), keep=False)
        discard(self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:  # otherwise our own clean-up was cut short, and the guard finishes it
            self.cancel()


def child_env(extra: Mapping[str, str] = {}) -> dict[str, str]:
    """This environment, but with no way to the user's own cluster and no HTTP proxy for loopback."""
    env = {name: value for name, value in os.environ.items() if name not in _AMBIENT_CLUSTER}
    listed = ",".join([env.get("NO_PROXY", ""), env.get("no_proxy", ""), "127.0.0.1,localhost"]).split(",")
    hosts = dict.fromkeys(host.strip() for host in listed if host.strip())
    env["NO_PROXY"] = env["no_proxy"] = "*" if "*" in hosts else ",".join(hosts)
    return {**env, **extra}


class Child(ABC):
    """A program and everything it starts. Call `kill` when done with it, even if it has exited."""

    def __init__(self) -> None:
        _guard_pipe()
        self._variable = f"{_MARKER}{next(_serials)}"
        self._lock = threading.Lock()
        self._killed = False

    def _marked(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, self._variable: "1"}

    def _adopt(self, pid: int) -> None:
        """Of the first process, which leads a session of its own."""
        self.pid = pid
        _tell_guard("session", pid, keep=True)
        self._tree = Tree(pid, f"{self._variable}=")

    @abstractmethod
    def poll(self) -> int | None:
        """The first process's exit status, or minus its signal. None while it runs."""

    @abstractmethod
    def on_exit(self, callback: Callable[[], None]) -> None: ...

    @abstractmethod
    def _reap(self) -> None:
        """Only `kill` does, so that no stranger can be given the id that names the session."""

    def terminate(self) -> None:
        """SIGTERM to the first process alone, as a kubelet sends it."""
        with self._lock:
            if not self._killed:
                os.kill(self.pid, signal.SIGTERM)

    def kill(self) -> None:
        """SIGKILL the whole tree, and return once it is dead."""
        with self._lock:
            if not self._killed:
                self._tree.kill()
                _tell_guard("session", self.pid, keep=False)
                self._killed = True
                self._reap()

    def busy(self) -> bool:
        """Whether any thread of the tree is runnable or waits for the disk."""
        return not self._killed and self._tree.busy()


class Process(Child):
    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        output: int | IO[bytes],
        stdin: int = subprocess.DEVNULL,
    ) -> None:
        super().__init__()
        self._popen = subprocess.Popen(
            argv,
            env=self._marked(env),
            cwd=cwd,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        self._adopt(self._popen.pid)

    def poll(self) -> int | None:
        if self._killed:
            return self._popen.poll()
        try:
            result = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:  # `kill` reaped it just now
            return self._popen.wait()
        if result is None:
            return None
        return result.si_status if result.si_code == os.CLD_EXITED else -result.si_status

    def on_exit(self, callback: Callable[[], None]) -> None:
        def watch() -> None:
            with contextlib.suppress(ChildProcessError):
                os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
            callback()

        threading.Thread(target=watch, daemon=True).start()

    def _reap(self) -> None:
        self._popen.poll()


class Tree:
    """The processes of a session, and those that left it."""

    def __init__(self, leader: int, marker: str) -> None:
        self._leader = leader
        self._marker = marker
        self._started = _start_time(leader)
        self._strangers: set[int] = set()

    def kill(self) -> None:
        reaper.kill({self._leader}, self._marker, self._started)

    def busy(self) -> bool:
        everyone = reaper.numbered()
        tree = reaper.members(everyone - self._strangers, {self._leader}, self._marker, self._started)
        self._strangers = everyone - tree.keys()
        return any(map(reaper.is_working, tree))


class Outcome(NamedTuple):
    ok: bool
    output: str

    def tail(self, lines: int) -> str:
        return " ".join(self.output.strip().splitlines()[-lines:])[-600:].rstrip(".") + "."


def run(
    argv: Sequence[str], *, seconds: float, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Outcome:
    """Run a tool to its end, or for so long."""
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as log:
        try:
            process = Process(argv, env=env or child_env(), cwd=cwd, output=log)
        except OSError as error:
            return Outcome(False, f"cannot run {argv[0]}: {error.strerror}")
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            process.kill()
        log.seek(0)
        late = f"\nno answer in {seconds:g} s" if status is None else ""
        return Outcome(status == 0, log.read().decode(errors="replace") + late)
