"""A network for pods that run as processes. Nothing in it listens on this machine or can leave it."""

import asyncio
import contextlib
import itertools
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from killpoint.base.errors import KillpointError
from killpoint.base.sockets import Streams, splice
from killpoint.kube import addresses
from killpoint.process.processes import Process, child_env

ADVICE = (
    "--image and --in-cluster need network and mount namespaces. On Ubuntu, allow them with `sudo sysctl -w "
    "kernel.apparmor_restrict_unprivileged_userns=0`. In a container, run it with --privileged"
)


@dataclass(frozen=True)
class Place:
    """One pod's network."""

    address: str
    hub: int  # the process that holds it
    descriptor: int


class PodNetwork:
    """Its coroutines run on the loop."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        self._proxies: dict[str, int] = {}  # by a pod's address, the loopback port of its trial's proxy
        self._servers: set[asyncio.Server] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._spare = (addresses.nth(addresses.COMMANDS, number) for number in itertools.count())
        with theirs:
            argv = [sys.executable, "-P", "-m", "killpoint.actors.network_hub"]
            self._hub = Process(argv, env=child_env(), stdin=theirs.fileno(), output=subprocess.DEVNULL)
        bridge = addresses.BRIDGE
        try:
            self._ask("start", str(bridge[1]), bridge.prefixlen, str(addresses.POD_NETWORK.services))
        except KillpointError as error:
            self.end()
            raise KillpointError(f"{error}. {ADVICE}") from error

    def _ask(self, *request: object) -> Any:
        with self._lock, contextlib.suppress(OSError):
            self._socket.send(json.dumps(request).encode())
            message, descriptors, *_ = socket.recv_fds(self._socket, 4096, 1, socket.MSG_CMSG_CLOEXEC)
            if "error" in (answer := json.loads(message or b'{"error": "its process has ended"}')):
                raise KillpointError(f"cannot make a network for pods: {answer['error']}")
            return socket.socket(fileno=descriptors[0]) if descriptors else answer["result"]
        raise KillpointError("the network for pods has gone")

    async def open(self) -> None:
        """Each pod reaches its own trial's proxy at the address of the Service `kubernetes`."""

        async def to_proxy(peer: str) -> Streams:
            return await asyncio.open_connection("127.0.0.1", self._proxies.get(peer, 0))

        await self.forward(addresses.API, 443, to_proxy)

    async def attach(self, proxy_port: int, address: str = "") -> Place:
        address = address or next(self._spare)
        self._proxies[address] = proxy_port
        return Place(address, self._hub.pid, await asyncio.to_thread(self._ask, "attach", address))

    async def detach(self, place: Place) -> None:
        del self._proxies[place.address]
        with contextlib.suppress(KillpointError):
            await asyncio.to_thread(self._ask, "detach", place.descriptor)

    async def new_socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        made: socket.socket = await asyncio.to_thread(self._ask, "socket", kind)
        made.setblocking(False)
        return made

    async def dial(self, host: str, port: int) -> Streams:
        with contextlib.ExitStack() as on_error:
            connection = on_error.enter_context(await self.new_socket())
            await asyncio.get_running_loop().sock_connect(connection, (host, port))
            on_error.pop_all()
        return await asyncio.open_connection(sock=connection)

    async def forward(self, host: str, port: int, to: Callable[[str], Awaitable[Streams]]) -> asyncio.Server:
        """Listen at a Service's address. `to` gets the address of each client, and opens the other end."""

        async def join(client: Streams) -> None:
            with contextlib.closing(client[1]), contextlib.suppress(OSError, KillpointError):
                await splice(client, await to((client[1].get_extra_info("peername") or [""])[0]))

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.add(task := asyncio.create_task(join((reader, writer))))
            task.add_done_callback(self._connections.discard)

        listener = await self.new_socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        self._servers.add(server := await asyncio.start_server(accept, sock=listener))
        return server

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
        await asyncio.to_thread(self.end)

    def end(self) -> None:
        self._hub.kill()
        self._socket.close()
