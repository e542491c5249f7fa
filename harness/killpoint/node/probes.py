"""A kubelet's probes, for a container that runs as a process."""

import asyncio
import contextlib
import ssl
from collections.abc import Awaitable, Callable

from killpoint.actors.pod_network import PodNetwork
from killpoint.kube.objects import Object

_EAGER_SECONDS = 0.2  # until the first success, whatever the probe says, since every trial waits for it
_LEAST_TIMEOUT = 5  # this machine may be far busier than the node that the probe was written for

Execute = Callable[[list[str]], Awaitable[bool]]


class Prober:
    def __init__(self, network: PodNetwork, address: str, spec: Object, execute: Execute) -> None:
        self._network = network
        self._address = address
        self._spec = spec
        self._execute = execute

    async def follow(self, set_ready: Callable[[bool], None]) -> None:
        """Until it is cancelled. No liveness probe is run: a starved process would fail it."""
        startup, readiness = (self._spec.get(key) for key in ("startupProbe", "readinessProbe"))
        for probe in filter(None, (startup, readiness)):
            while not await self._passes(probe):
                await asyncio.sleep(_EAGER_SECONDS)
        set_ready(True)
        failures = 0
        while readiness:
            await asyncio.sleep(readiness["periodSeconds"])
            failures = 0 if await self._passes(readiness) else failures + 1
            set_ready(failures < readiness["failureThreshold"])

    async def _passes(self, probe: Object) -> bool:
        with contextlib.suppress(OSError, ValueError, IndexError):  # a timeout is an OSError
            async with asyncio.timeout(max(_LEAST_TIMEOUT, probe["timeoutSeconds"])):
                if "exec" in probe:
                    return await self._execute(probe["exec"].get("command", []))
                action = probe.get("httpGet") or probe.get("tcpSocket") or probe["grpc"]
                named = {port.get("name"): port["containerPort"] for port in self._spec.get("ports", ())}
                port = int(named.get(action["port"], action["port"]))
                reader, writer = await self._network.dial(self._address, port)
                with contextlib.closing(writer):
                    return "httpGet" not in probe or 200 <= await self._get(action, reader, writer) < 400
        return False

    async def _get(self, action: Object, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> int:
        if action["scheme"] == "HTTPS":
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # a kubelet verifies nothing either
            await writer.start_tls(tls)
        headers = {"Host": self._address, "Connection": "close"}
        headers |= {header["name"].title(): header["value"] for header in action.get("httpHeaders", ())}
        lines = [f"GET /{action['path'].lstrip('/')} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        return int((await reader.readline()).split()[1])
