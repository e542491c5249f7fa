"""What the kubelet needs from whatever runs its containers, and the containers that run nothing."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Protocol

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.node import pod_status

STOP_SECONDS = "killpoint.dev/stop-seconds"  # a pod's annotation: how long its containers outlast SIGTERM
_TERMINATED = 143


class Container(Protocol):
    """One start of a container."""

    is_ready: bool
    exit: asyncio.Future[int]
    log: list[tuple[float, bytes]]  # lines, each with its time

    def message(self) -> str:
        """Its termination message, once it has exited."""

    def terminate(self, pod: Object) -> None: ...

    def kill(self) -> None: ...


class Sandbox(Protocol):
    """What the containers of one pod share."""

    async def start(self, pod: Object, spec: Object, changed: Callable[[], None]) -> Container:
        """It calls `changed` when its readiness or its log has."""

    async def close(self) -> None: ...


class Runtime(Protocol):
    async def open(self, pod: Object, address: str) -> Sandbox: ...


class SimulatedContainer:
    """It prints nothing, and runs until it is stopped."""

    def __init__(self, spec: Object, *, completes: bool) -> None:
        self.is_ready = True
        self.exit = asyncio.get_running_loop().create_future()
        self.log: list[tuple[float, bytes]] = []
        self._spec = spec
        if completes:
            self._end(0)

    def message(self) -> str:
        return ""

    def terminate(self, pod: Object) -> None:
        seconds = self._spec.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
        with contextlib.suppress(ValueError):
            seconds += max(0, int(objects.annotations(pod).get(STOP_SECONDS, 0)))
        asyncio.get_running_loop().call_later(seconds, self._end, _TERMINATED)

    def kill(self) -> None:
        self._end(pod_status.KILLED)

    def _end(self, code: int) -> None:
        if not self.exit.done():
            self.exit.set_result(code)


class Simulation:
    """A runtime, and the sandbox of each of its pods."""

    async def open(self, pod: Object, address: str) -> Sandbox:
        return self

    async def start(self, pod: Object, spec: Object, changed: Callable[[], None]) -> Container:
        is_init = spec in pod["spec"].get("initContainers", ())
        return SimulatedContainer(spec, completes=is_init and not pod_status.is_sidecar(spec))

    async def close(self) -> None:
        pass
