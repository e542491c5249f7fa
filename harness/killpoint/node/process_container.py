"""One start of a container, as a process of this machine."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from killpoint.actors.runner import Tail
from killpoint.kube.objects import Object
from killpoint.process.processes import Process

_LOG_BYTES = 10 * 2**20  # where a kubelet rotates a log
_CHUNK = 2**16
_MESSAGE_BYTES, _MESSAGE_LINES = 4096, 80


class ProcessContainer:
    """Lives on the loop, but `kill`, `busy` and a fault's `terminate` are for any thread."""

    def __init__(
        self, pod: Object, spec: Object, tokens: dict[str, str], changed: Callable[[], None]
    ) -> None:
        self.pod, self.spec = pod, spec
        self.tokens = tokens  # its service account's, by audience
        self.is_ready = False
        self.is_stopped = False  # by a signal from the kubelet or from a fault
        self.stopping = asyncio.Event()  # set when the kubelet wants it to stop
        self.exit: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.log: list[tuple[float, bytes]] = []
        self.tail = Tail()
        self.message_file = Path(os.devnull)  # what it sees at its terminationMessagePath
        self._changed = changed
        self._process: Process | None = None
        self._room, self._partial = _LOG_BYTES, b""

    def set_ready(self, is_ready: bool) -> None:
        if is_ready != self.is_ready:
            self.is_ready = is_ready
            self._changed()

    async def run(self, argv: Sequence[str], env: Mapping[str, str], folder: Path) -> int:
        """Returns its exit code once all its processes have ended, which they do with the first."""
        loop, exited = asyncio.get_running_loop(), asyncio.Event()
        reading, writing = os.pipe2(os.O_CLOEXEC)
        os.set_blocking(reading, False)
        loop.add_reader(reading, self._read, reading)
        try:
            self._process = process = Process(argv, env=env, cwd=folder, output=writing)
            process.on_exit(partial(loop.call_soon_threadsafe, exited.set))
            if not self.is_stopped:
                await exited.wait()
        finally:
            if self._process:
                await asyncio.shield(asyncio.to_thread(self._process.kill))
            loop.remove_reader(reading)
            os.close(writing)
            while self._read(reading):
                pass
            os.close(reading)
            self.log += [(time.time(), self._partial)] if self._partial else []
        status = process.poll() or 0
        return 128 - status if status < 0 else status

    def _read(self, descriptor: int) -> bool:
        try:
            chunk = os.read(descriptor, _CHUNK)
        except BlockingIOError:
            return False
        self.tail.add(chunk)
        if self._room > 0:
            self._room -= len(chunk)
            *lines, self._partial = (self._partial + chunk).split(b"\n")
            self.log += [(time.time(), line + b"\n") for line in lines]
            self._changed()
        return bool(chunk)

    def message(self) -> str:
        with self.message_file.open("rb") as file:
            written = file.read(_MESSAGE_BYTES)
        if not written and self.exit.result() and self.spec["terminationMessagePolicy"] != "File":
            written = b"".join(line for _, line in self.log[-_MESSAGE_LINES:])[-_MESSAGE_BYTES // 2 :]
        return written.decode(errors="replace")

    def busy(self) -> bool:
        return self._process is None or self._process.busy()

    def terminate(self, pod: Object | None = None) -> None:
        """The kubelet gives the pod, and its preStop hook then comes before the signal."""
        self.is_stopped = True
        (self.stopping.set if pod else self.send_sigterm)()

    def send_sigterm(self) -> None:
        if self._process:
            self._process.terminate()

    def fail(self, why: str) -> None:
        """End it by its own fault, so that this counts as a crash."""
        self.tail.add(f"\nkillpoint ended this container, because {why}\n".encode())
        if self._process:
            self._process.kill(wait=False)

    def kill(self, *, wait: bool = False) -> None:
        self.is_stopped = True
        if self._process:
            self._process.kill(wait=wait)
