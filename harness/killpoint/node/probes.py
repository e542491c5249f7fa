"""A kubelet's probes and lifecycle hooks, for a container that runs as a process."""

import asyncio
import contextlib
import ssl
from collections.abc import Awaitable, Callable

from killpoint.actors.pod_network import PodNetwork
from killpoint.kube.objects import Object
from killpoint.node.process_container import ProcessContainer

_EAGER_SECONDS = 0.2  # until the first success, whatever the probe says, since every trial waits for it
_LEAST_TIMEOUT = 5  # this machine may be far busier than the node that the probe was written for

Execute = Callable[[list[str]], Awaitable[bool]]


class Prober:
    def __init__(
        self, network: PodNetwork, address: str, container: ProcessContainer, execute: Execute
    ) -> None:
        self._network = network
        self._address = address
        self._container, self._spec = container, container.spec
        self._execute = execute

    async def follow(self) -> None:
        """Until it is cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._stop_when_asked())
            await self._until_it_passes(self._hook("postStart"))
            await self._until_it_passes(self._spec.get("startupProbe"))
            group.create_task(self._follow_readiness(self._spec.get("readinessProbe")))
            group.create_task(self._follow_liveness(self._spec.get("livenessProbe")))

    def _hook(self, name: str) -> Object | None:
        """One that is a command is left out. Its `pkill` or its `rm` would act on this machine."""
        hook = self._spec.get("lifecycle", {}).get(name, {})
        return hook if "sleep" in hook or "httpGet" in hook else None

    async def _stop_when_asked(self) -> None:
        await self._container.stopping.wait()
        if hook := self._hook("preStop"):
            await self._passes(hook)
        self._container.send_sigterm()

    async def _until_it_passes(self, probe: Object | None) -> None:
        while probe and not await self._passes(probe):
            await asyncio.sleep(_EAGER_SECONDS)

    async def _follow_readiness(self, probe: Object | None) -> None:
        await self._until_it_passes(probe)
        self._container.set_ready(True)
        failures = 0
        while probe:
            await asyncio.sleep(probe["periodSeconds"])
            failures = 0 if await self._passes(probe) else failures + 1
            self._container.set_ready(failures < probe["failureThreshold"])

    async def _follow_liveness(self, probe: Object | None) -> None:
        """A process that is slow to start, or that waits for the processor, is not taken for dead."""
        if not probe:
            return
        await asyncio.sleep(probe.get("initialDelaySeconds", 0))
        while not await self._passes(probe):
            await asyncio.sleep(1)
        failures = 0
        while failures < probe["failureThreshold"] or self._container.stopping.is_set():
            await asyncio.sleep(probe["periodSeconds"])
            failures = 0 if await self._passes(probe) else failures + (not self._container.busy())
        self._container.fail(f"its liveness probe failed {failures} times in a row")

    async def _passes(self, probe: Object) -> bool:
        if "sleep" in probe:
            return await asyncio.sleep(probe["sleep"]["seconds"], result=True)
        seconds = probe.get("timeoutSeconds")  # a hook has none
        with contextlib.suppress(OSError, ValueError, IndexError):  # a timeout is an OSError
            async with asyncio.timeout(seconds and max(_LEAST_TIMEOUT, seconds)):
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
