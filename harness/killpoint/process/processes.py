"""Child processes and scratch folders that cannot outlive killpoint, even when it gets SIGKILL."""

import atexit
import contextlib
import errno
import os
import pickle
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from killpoint.base.errors import KillpointError
from killpoint.process import reaper

_AMBIENT_CLUSTER = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG")

_reaper_lock = threading.Lock()
_reaper: socket.socket | None = None


def require_linux() -> None:
    if sys.platform != "linux":
        raise KillpointError(
            f"killpoint needs Linux to kill a program with all that it started, and this is {sys.platform}. "
            "Run it in a Linux container or virtual machine. `judge`, `accept` and `report` work here."
        )
    if not Path("/proc/thread-self/children").exists():
        raise KillpointError("killpoint needs /proc, and a Linux kernel that has CONFIG_PROC_CHILDREN")


def _reaper_socket() -> socket.socket:
    global _reaper
    with _reaper_lock:
        if _reaper is None:
            require_linux()
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", reaper.__file__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
            atexit.register(process.wait)  # for the clean-up, which the next line sets off
            atexit.register(ours.shutdown, socket.SHUT_WR)
            _reaper = ours
        return _reaper


def _hold(kind: str, value: object, *, keep: bool) -> None:
    with contextlib.suppress(ConnectionError):  # the reaper has done its work
        _reaper_socket().send(pickle.dumps((kind, value, keep)))


def scratch(prefix: str = "killpoint-", parent: Path | None = None) -> Path:
    """A new folder that only this user can read. It goes with `discard`, or with killpoint."""
    folder = Path(parent or tempfile.gettempdir(), prefix + secrets.token_hex(8)).absolute()
    _hold("folder", os.fsencode(folder), keep=True)  # first, or a kill in between would leave it
    folder.mkdir(mode=0o700)
    return folder


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _hold("folder", os.fsencode(folder), keep=False)


class Undo:
    """A command that is run if killpoint dies inside this context."""

    def __init__(self) -> None:
        self._folder = scratch()
        self._commands: list[object] = []

    def on_death(self, argv: Sequence[str]) -> None:
        self._commands.append((tuple(map(os.fsencode, argv)), os.fsencode(self._folder)))
        _hold("command", self._commands[-1], keep=True)

    def cancel(self) -> None:
        while self._commands:
            _hold("command", self._commands.pop(), keep=False)
        discard(self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:  # otherwise our own clean-up was cut short, and the reaper finishes it
            self.cancel()


def child_env(extra: Mapping[str, str] = {}) -> dict[str, str]:
    """This environment, but with no way to the user's own cluster and no HTTP proxy for loopback."""
    env = {name: value for name, value in os.environ.items() if name not in _AMBIENT_CLUSTER}
    listed = ",".join([env.get("NO_PROXY", ""), env.get("no_proxy", ""), "127.0.0.1,localhost"]).split(",")
    hosts = dict.fromkeys(host.strip() for host in listed if host.strip())
    env["NO_PROXY"] = env["no_proxy"] = "*" if "*" in hosts else ",".join(hosts)
    return {**env, **extra}


class Process:
    """A program and everything it starts. Call `kill` when done with it, even if it has exited."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        output: int | IO[bytes],
        stdin: int = subprocess.DEVNULL,
        mounts: Mapping[Path, Path] = {},
        server: socket.socket | None = None,
    ) -> None:
        """In place of each folder in `mounts` the tree sees another. `server` is a reaper other than ours."""
        server = server or _reaper_socket()
        request = (
            list(map(os.fsencode, argv)),
            _encoded(env),
            bytes(Path(cwd or "").absolute()),
            _encoded(mounts),
        )
        with contextlib.ExitStack() as on_error:
            self._socket, theirs = socket.socketpair()
            on_error.enter_context(self._socket)
            self._answers = on_error.enter_context(self._socket.makefile("rb"))
            with theirs, Path(os.devnull).open("r+b") as null:
                given = (null if each == subprocess.DEVNULL else each for each in (theirs, stdin, output))
                socket.send_fds(server, [b"start"], [f if isinstance(f, int) else f.fileno() for f in given])
            self._socket.sendall(pickle.dumps(request))
            answer = self._answer() or OSError(errno.ECHILD, "killpoint's reaper cannot start a process")
            if isinstance(answer, Exception):
                raise answer
            on_error.pop_all()
        self._subreaper: int = answer[0]
        self.pid: int = answer[1]
        self._status: int | None = None
        self._wake: Callable[[], object] = lambda: None
        self._lock = threading.Lock()  # for the socket's end
        self._ended = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()

    def _answer(self) -> Any:
        with contextlib.suppress(EOFError, ConnectionError):
            return pickle.load(self._answers)
        return None

    def _listen(self) -> None:
        if not isinstance(status := self._answer(), int):  # its subreaper was killed
            status = -signal.SIGKILL
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        self._status = status
        self._wake()
        self._answer()  # the subreaper hangs up when the tree has ended
        with self._lock:
            self._answers.close()
            self._socket.close()
        self._ended.set()
        self._wake()

    def poll(self) -> int | None:
        """The first process's exit status, or minus its signal. None while it runs."""
        return self._status

    def alive(self) -> bool:
        """Whether any process of the tree lives."""
        return not self._ended.is_set()

    def busy(self) -> bool:
        """Whether any thread of the tree is runnable or waits for the disk."""
        return self.alive() and any(map(reaper.is_working, reaper.descendants(self._subreaper)))

    def on_exit(self, callback: Callable[[], object]) -> None:
        """Call it when the first process has ended, and when the whole tree has."""
        self._wake = callback
        if self._status is not None:
            callback()

    def terminate(self) -> None:
        """SIGTERM to the first process alone, as a kubelet sends it."""
        with self._lock, contextlib.suppress(OSError):  # it has ended
            self._socket.send(b"t")

    def kill(self, *, wait: bool = True) -> None:
        """SIGKILL the whole tree, and return once it is dead."""
        with self._lock, contextlib.suppress(OSError):  # it has ended
            self._socket.shutdown(socket.SHUT_WR)
        self._ended.wait(2 * reaper.KILL_SECONDS if wait else 0)


def _encoded(pairs: Mapping[Any, Any]) -> dict[bytes, bytes]:
    """The reaper's locale may differ from ours."""
    return {os.fsencode(key): os.fsencode(value) for key, value in pairs.items()}


class Outcome(NamedTuple):
    ok: bool
    output: str

    def tail(self, lines: int) -> str:
        return " ".join(self.output.strip().splitlines()[-lines:])[-600:].rstrip(".") + "."


def run(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    check: Callable[[], None] = lambda: None,
) -> Outcome:
    """Run a tool to its end, or for so long. `check` raises if there is no point in waiting."""
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as log:
        try:
            process = Process(argv, env=env or child_env(), cwd=cwd, output=log)
        except OSError as error:
            return Outcome(False, f"cannot run {argv[0]}: {error.strerror}")
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                check()
                time.sleep(0.02)
        finally:
            process.kill()
        log.seek(0)
        late = f"\nno answer in {seconds:g} s" if status is None else ""
        return Outcome(status == 0, log.read().decode(errors="replace") + late)
