"""The API server's way to nodes, pods and Services: a CONNECT proxy on a Unix socket.

With it the API server dials no address of the cluster's itself, and the kubelet needs no port.
"""

import asyncio
import contextlib
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aiohttp import web

from killpoint.base.sockets import Streams, splice, unix_address
from killpoint.kube import addresses
from killpoint.node import kubelet_api
from killpoint.node.kubelet import Kubelet

Dial = Callable[[str, int], Awaitable[Streams]]

_KUBELET = "kubelet.sock"


async def _nothing_runs(host: str, port: int) -> Streams:
    raise ConnectionRefusedError(0, "no container runs on the local cluster without --image")


class Egress:
    """Lives on the loop."""

    def __init__(self, path: Path, kubelet: Kubelet, tls: ssl.SSLContext) -> None:
        self.dial: Dial = _nothing_runs  # a pod or a Service
        self._path = path
        self._kubelet = kubelet
        self._tls = tls

    async def run(self) -> None:
        http = web.Server(
            partial(kubelet_api.handle, self._kubelet), handler_cancellation=True, access_log=None
        )
        with contextlib.ExitStack() as opened:
            self._kubelet_address = opened.enter_context(unix_address(self._path.with_name(_KUBELET)))
            loop, own = asyncio.get_running_loop(), opened.enter_context(unix_address(self._path))
            opened.callback((await loop.create_unix_server(http, self._kubelet_address, ssl=self._tls)).close)
            opened.callback((await asyncio.start_unix_server(self._accept, own)).close)
            await asyncio.Future()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._kubelet.spawn(self._connect(reader, writer))

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            host, _, port = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().rpartition(":")
            try:
                if int(port) == addresses.KUBELET_PORT and host.startswith(addresses.NODE_PREFIX):
                    target = await asyncio.open_unix_connection(self._kubelet_address)
                elif host == "127.0.0.1":  # a scheduler's webhook
                    target = await asyncio.open_connection(host, int(port))
                else:
                    target = await self.dial(host, int(port))
            except OSError as error:
                return writer.write(f"HTTP/1.1 502 {error.strerror}\r\nContent-Length: 0\r\n\r\n".encode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return await splice((reader, writer), target)
        return None
