"""Starting the reference by a fork. A run starts it some 500 times, and its imports outlast its work.

A user's program is never forked: what it read while it was imported would be another trial's.
"""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from killpoint.base.paths import scripts_folder
from killpoint.process import fork_server
from killpoint.process.processes import Child, Process, child_env

_SCRIPT, _ENTRY_POINT = "killpoint-reference", "killpoint_reference.cli:main"


class _Fork(Child):
    def __init__(
        self, requests: socket.socket, argv: Sequence[str], env: Mapping[str, str], cwd: Path, output: int
    ) -> None:
        super().__init__()
        request = json.dumps([argv, self._marked(env), str(cwd)]).encode()
        if len(request) > fork_server.MAX_REQUEST:
            raise OSError("the environment is too large")
        with contextlib.ExitStack() as on_error:
            self._answers, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            on_error.enter_context(self._answers)
            with theirs:
                socket.send_fds(requests, [request], [output, theirs.fileno()])
            if (pid := self._answer(b"pid")) is None:
                raise OSError("the fork server has gone")
            on_error.pop_all()
        self._status: int | None = None
        self._wake: Callable[[], None] = lambda: None
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self._adopt(pid)

    def _answer(self, about: bytes) -> int | None:
        subject, _, number = self._answers.recv(64).partition(b" ")
        return int(number) if subject == about else None

    def _listen(self) -> None:
        status = self._answer(b"status")
        self._status = -signal.SIGKILL if status is None else status
        self._wake()

    def poll(self) -> int | None:
        return self._status

    def on_exit(self, callback: Callable[[], None]) -> None:
        self._wake = callback
        if self._status is not None:
            callback()

    def _reap(self) -> None:
        self._listener.join(timeout=1)  # it has died, unless it is stuck in the kernel
        self._answers.close()


class Forks:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: tuple[socket.socket, Process] | None = None

    def start(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, output: int) -> Child | None:
        """None if it has to be started as any other program is."""
        if Path(argv[0]) == Path(scripts_folder(), _SCRIPT):
            with contextlib.suppress(OSError):
                return _Fork(self._requests(), argv, env, cwd, output)
        return None

    def _requests(self) -> socket.socket:
        with self._lock:
            if self._server is None:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    argv = [sys.executable, "-P", fork_server.__file__, _ENTRY_POINT]
                    server = Process(argv, env=child_env(), output=subprocess.DEVNULL, stdin=theirs.fileno())
                self._server = ours, server
            return self._server[0]

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._server[0].close()
                self._server[1].kill()
                self._server = None
