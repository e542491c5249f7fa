"""Starting a Python program by a fork. A run starts it some 500 times, and its imports can outlast its work.

What a program reads while it is imported would be another trial's. So only a console script is forked whose
package repeats it in the entry-point group `killpoint.forkable`.
"""

import contextlib
import functools
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from killpoint.base.paths import scripts_folder
from killpoint.process import reaper
from killpoint.process.processes import Process, child_env


class Forks:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._servers: dict[str, tuple[socket.socket, Process]] = {}
        declared = metadata.entry_points(group="killpoint.forkable")
        self._entry_points = {Path(scripts_folder(), entry.name): entry.value for entry in declared}

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        output: int,
        mounts: Mapping[Path, Path] = {},
    ) -> Process:
        """By a fork if it can be, and otherwise as any other program."""
        start = functools.partial(Process, argv, env=env, cwd=cwd, output=output, mounts=mounts)
        if entry_point := self._entry_points.get(Path(argv[0])):
            with contextlib.suppress(OSError):  # such as an import that fails, which a plain start will show
                return start(server=self._server(entry_point))
        return start()

    def _server(self, entry_point: str) -> socket.socket:
        with self._lock:
            if entry_point not in self._servers:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    argv = [sys.executable, "-P", reaper.__file__, entry_point]
                    server = Process(argv, env=child_env(), output=subprocess.DEVNULL, stdin=theirs.fileno())
                self._servers[entry_point] = ours, server
            return self._servers[entry_point][0]

    def close(self) -> None:
        with self._lock:
            while self._servers:
                requests, server = self._servers.popitem()[1]
                requests.close()
                server.kill()
