"""Upgraded connections (WebSocket, SPDY): bytes in both directions, never parsed."""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import cast

from aiohttp import web
from yarl import URL

Signal = Callable[[], None]

_CLOSE_FRAME = b"\x88\x02\x03\xe8"  # WebSocket's normal closure


class _End(asyncio.Protocol):
    """Passes what it receives to the other end, and stops reading there while its own buffer is full."""

    def __init__(self, peer: asyncio.Transport, closed: asyncio.Event) -> None:
        self._peer = peer
        self._closed = closed
        self.first = b""

    def data_received(self, data: bytes) -> None:
        self.first = self.first or data[:16]
        self._peer.write(data)

    def pause_writing(self) -> None:
        self._peer.pause_reading()

    def resume_writing(self) -> None:
        self._peer.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


class _Upstream(_End):
    """Ends the tunnel after a refusal, or the client could go on to send requests that nobody sees."""

    def __init__(
        self, peer: asyncio.Transport, closed: asyncio.Event, answered: Callable[[int], None]
    ) -> None:
        super().__init__(peer, closed)
        self._answered = answered
        self.upgraded = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        if not self.first and data[9:12].isdigit():
            self._answered(int(data[9:12]))
        if not self.first and not data.startswith(b"HTTP/1.1 101"):
            data = data.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
        super().data_received(data)
        if self.first.startswith(b"HTTP/1.1 101"):
            self.upgraded.set()


class _Client(_End):
    def __init__(self, peer: asyncio.Transport, closed: asyncio.Event, upgraded: asyncio.Event) -> None:
        super().__init__(peer, closed)
        self._upgraded = upgraded

    def data_received(self, data: bytes) -> None:
        if self._upgraded.is_set():
            super().data_received(data)
        else:
            self._closed.set()


async def tunnel(
    request: web.BaseRequest,
    url: URL,
    headers: Iterable[tuple[str, str]],
    tls: ssl.SSLContext,
    answered: Callable[[int], None],
    follow: Callable[[Signal, Signal, Signal], AbstractContextManager[None]],
) -> None:
    """Send the request and join the two connections until either closes.

    `answered` gets the status, and `follow` the means to pause, resume and end what the server sends.
    """
    client = cast(asyncio.Transport, request.transport)
    closed = asyncio.Event()
    upstream, answer = await asyncio.get_running_loop().create_connection(
        lambda: _Upstream(client, closed, answered), url.raw_host or "", url.port or 443, ssl=tls
    )

    def end() -> None:
        # As the API server ends a watch. With no such frame, fabric8 notices only at its next ping.
        client.write(_CLOSE_FRAME)
        closed.set()

    http = client.get_protocol()
    client.set_protocol(_Client(upstream, closed, answer.upgraded))
    waits = [asyncio.create_task(event.wait()) for event in (answer.upgraded, closed)]
    try:
        lines = [f"{request.method} {url.raw_path_qs} HTTP/1.1", f"Host: {url.raw_authority}"]
        lines += [f"{key}: {value}" for key, value in headers]
        upstream.write("\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"))
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)  # a fault holds events, not the answer
        if answer.upgraded.is_set():
            with follow(upstream.pause_reading, upstream.resume_reading, end):
                await closed.wait()
    finally:
        for wait in waits:
            wait.cancel()
        upstream.close()
        client.close()
        # aiohttp still counts the connection as its own until it is told.
        asyncio.get_running_loop().call_soon(http.connection_lost, None)
