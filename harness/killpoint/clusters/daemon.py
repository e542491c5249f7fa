"""A long-running part of a cluster: its process, its log, and waiting on it."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from killpoint.base import polling
from killpoint.base.errors import KillpointError
from killpoint.process.processes import Process, child_env, scratch

_PORT_TRIES = 3


class PortTaken(KillpointError):
    pass


def new_folder() -> Path:
    try:
        return scratch()
    except OSError as error:
        raise KillpointError(f"cannot make the cluster's folder (TMPDIR says where): {error}") from error


def free_port(wanted: int = 0) -> int:
    """A loopback port that is free now. Raises OSError if `wanted` is not."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", wanted))
        return int(probe.getsockname()[1])


def on_free_port(start: Callable[[int], None], first: int | None = None) -> None:
    """Call `start` with a free port, and again if another program takes the port first."""
    for _ in range(_PORT_TRIES - 1):
        with contextlib.suppress(PortTaken):
            return start(first or free_port())
        first = None
    return start(free_port())


@contextlib.contextmanager
def stopped_on_error(stop: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        stop()
        raise


class Daemon:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder
        self._log = folder / f"{name}.log"
        self._process: Process | None = None

    def start(self, argv: Sequence[str | Path], env: Mapping[str, str] = {}) -> None:
        """Start it afresh, with an empty log."""
        self.stop()
        # etcd reads any of its flags from the environment, listeners included.
        clean = {name: value for name, value in child_env(env).items() if not name.startswith("ETCD_")}
        clean.setdefault("GOGC", "300")  # a fifth less processor time, for some memory
        if self.name != "kube-apiserver":  # threads that look for work on busy cores cost a tenth more
            clean.setdefault("GOMAXPROCS", str(max(1, len(os.sched_getaffinity(0)) // 2)))
        try:
            with self._log.open("wb") as log:
                self._process = Process([str(arg) for arg in argv], env=clean, cwd=self._folder, output=log)
        except OSError as error:
            raise KillpointError(f"cannot start {self.name} ({argv[0]}): {error.strerror}") from error

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def tail(self) -> str:
        lines = self.log().strip().splitlines()
        # A Go crash ends in pages of stack, and its cause is at the top.
        crash = next((n for n, x in enumerate(lines) if x.startswith(("panic:", "fatal error:"))), None)
        shown = lines[-5:] if crash is None else lines[crash : crash + 5]
        return "Its log ends:" + "".join(f"\n    {x[:400]}" for x in shown) if shown else "Its log is empty."

    def trouble(self) -> str | None:
        process = self._process
        # The second look is for a `stop` from another thread, which is no trouble.
        if process is None or (status := process.poll()) is None or self._process is not process:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{self.name} {how}. {self.tail()}"

    def wait(self, what: str, done: Callable[[], object], *needs: "Daemon") -> None:
        """Return once `done()` is true. Fail as soon as this program dies, or one that it `needs`."""

        def check() -> None:
            for daemon in (*needs, self):
                if trouble := daemon.trouble():
                    raise (PortTaken if "address already in use" in trouble else KillpointError)(trouble)

        polling.until(done, f"{self.name} did not {what}", check=check, evidence=self.tail)
