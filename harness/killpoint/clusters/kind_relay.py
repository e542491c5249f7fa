"""Carries the connections that a kind node's pods make to the API's Service to ports on our loopback."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from killpoint.base.errors import KillpointError
from killpoint.process import processes

_SCRIPT = Path(__file__).with_suffix(".pl")
_HEADER = re.compile(rb"(ready|open|data|close|busy) (\d+) (\d+)\n")
_CHUNK = 2**16
_ENDING_SECONDS = 10


class Origin(NamedTuple):
    """The container that made a connection."""

    pod_uid: str
    name: str
    id: str


Route = Callable[[Origin | None], Awaitable[int | None]]  # gives the port. None refuses the connection


class Relay:
    """Lives on the loop. All goes through one `docker exec`, so it opens no port on this machine."""

    def __init__(self, node: str, route: Route) -> None:
        self.node = node
        self.busy: list[str] = []  # the ids of containers that have connected, and have a runnable thread
        self.trouble: str | None = None
        self._route = route
        self._inboxes: dict[int, asyncio.Queue[bytes]] = {}
        self._carriers: set[asyncio.Task[None]] = set()
        self._settled = asyncio.Event()
        self._process: processes.Process | None = None

    async def open(self, address: str, service: str) -> None:
        """Call `close` even if this fails."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, self._writer = await asyncio.open_connection(sock=ours)
            argv = ["docker", "exec", "-i", self.node, "perl", "-e", _SCRIPT.read_text(), address, service]
            self._process = processes.Process(
                argv, env=processes.child_env(), stdin=theirs.fileno(), output=theirs.fileno()
            )
        self._listener = asyncio.create_task(self._listen(reader))
        await self._settled.wait()
        if self.trouble:
            raise KillpointError(self.trouble)

    async def close(self) -> None:
        """At the end of its input the script takes its rules away."""
        if self._process is None:
            return
        for carrier in self._carriers:
            carrier.cancel()
        await asyncio.gather(*self._carriers, return_exceptions=True)
        if not self._writer.is_closing():
            self._writer.write_eof()
        await asyncio.wait([self._listener], timeout=_ENDING_SECONDS)
        await asyncio.to_thread(self._process.kill)
        await self._listener

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        said = b""
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while line := await reader.readline():
                if header := _HEADER.fullmatch(line):
                    self._receive(header[1], int(header[2]), await reader.readexactly(int(header[3])))
                else:  # an error of Docker's or the script's
                    said += line
        why = " ".join(said.decode(errors="replace").split())[-300:] or "it gave no reason"
        self.trouble = f"killpoint's relay in the node {self.node} ended: {why}"
        self._settled.set()
        for carrier in self._carriers:
            carrier.cancel()
        self._writer.close()

    def _receive(self, verb: bytes, number: int, data: bytes) -> None:
        if verb == b"ready":
            self._settled.set()
        elif verb == b"busy":
            self.busy = data.decode().split()
        elif verb == b"open":
            self._inboxes[number] = asyncio.Queue()
            carrier = asyncio.create_task(
                self._carry(number, Origin(*data.decode().split()) if data else None)
            )
            self._carriers.add(carrier)
            carrier.add_done_callback(self._carriers.discard)
        elif inbox := self._inboxes.get(number):
            inbox.put_nowait(data)  # nothing, if the pod has hung up

    def _send(self, verb: str, number: int, data: bytes = b"") -> None:
        with contextlib.suppress(RuntimeError):  # its input has been ended
            self._writer.write(f"{verb} {number} {len(data)}\n".encode() + data)

    async def _carry(self, number: int, origin: Origin | None) -> None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
            undo.callback(self._inboxes.pop, number)
            undo.callback(self._send, "close", number)
            if port := await self._route(origin):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                undo.callback(writer.close)
                undo.callback(asyncio.create_task(_deliver(self._inboxes[number], writer)).cancel)
                while chunk := await reader.read(_CHUNK):
                    self._send("data", number, chunk)
                    await self._writer.drain()


async def _deliver(inbox: asyncio.Queue[bytes], writer: asyncio.StreamWriter) -> None:
    while (chunk := await inbox.get()) and not writer.is_closing():
        writer.write(chunk)
    writer.close()
