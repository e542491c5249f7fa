"""Takes one pod through its life, as a kubelet does."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi, Object
from killpoint.node import pod_needs, pod_status, status_writes
from killpoint.node.pod_needs import Need
from killpoint.node.runtime import Container, Runtime, Sandbox

_RETRY_SECONDS = 0.2
_BACK_OFF = (0, 1, 2, 4, 8)  # a kubelet's begins at 10 s, and a few restarts would use up --patience
_DEADLINE = {
    "reason": "DeadlineExceeded",
    "message": "Pod was active on the node longer than the specified deadline",
}


class PodWorker:
    def __init__(self, api: AsyncApi, pod: Object, runtime: Runtime, host_address: str, address: str) -> None:
        self.pod = pod
        self.is_gone = False
        self.state = pod_status.new(pod, host_address)
        self.starts: dict[str, list[Container]] = {}  # by name, the last two of each container
        self._api = api
        self._runtime = runtime
        self._address = address
        self._began = time.monotonic()
        self._news = asyncio.Event()
        self._sandbox: Sandbox | None = None
        self._tasks: list[asyncio.Task[object]] = []
        self._reported: Object = {}
        self._outdated: Object | None = None  # a version that has been written over

    def update(self, pod: Object, deleted: bool) -> None:
        self.pod, self.is_gone = pod, deleted
        self._wake()

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._news.wait()

    def _wake(self, *_: object) -> None:
        self._news.set()
        self._news = asyncio.Event()

    @property
    def _is_over(self) -> bool:
        return self.is_gone or objects.finished(self.pod)

    async def run(self) -> None:
        """Until the pod is gone."""
        try:
            await self._live()
            await self._stop()
        finally:
            ending = asyncio.create_task(self._tear_down())
            try:
                await asyncio.shield(ending)
            finally:
                await ending  # even if the kubelet stops meanwhile
        await self._report()
        await self.until(lambda: self.is_gone or self.pod["metadata"].get("deletionGracePeriodSeconds"))
        while not self.is_gone:
            with contextlib.suppress(ApiError):
                await self._api.delete(self.pod, now=True)
                return await self.until(lambda: self.is_gone)
            await asyncio.sleep(_RETRY_SECONDS)
        return None

    async def _live(self) -> None:
        """Report each change, until the containers have ended or have to be stopped."""
        await self._report()
        containers = self._spawn(self._run_containers())
        while not (containers.done() or self._is_over or objects.terminating(self.pod)):
            deadline = self.pod["spec"].get("activeDeadlineSeconds")
            left = deadline and self._began + deadline - time.monotonic()
            if deadline and left <= 0:
                self.state.failure = _DEADLINE
                return
            news = self._news
            await self._report()
            await self.until(news.is_set, left)

    def _spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        self._tasks.append(task := asyncio.create_task(work))
        task.add_done_callback(self._wake)
        return task

    async def _run_containers(self) -> None:
        spec = self.pod["spec"]
        await self._await_needs(list(pod_needs.of_volumes(self.pod)), "FailedMount", lambda _: None)
        self._sandbox = await self._runtime.open(self.pod, self._address)
        for init in spec.get("initContainers", ()):
            if pod_status.is_sidecar(init):
                self._spawn(self._keep_running(init, "Always"))
                await self.until(partial(self._has_started, init))
            elif await self._keep_running(init, spec["restartPolicy"].replace("Always", "OnFailure")):
                return
        await asyncio.gather(
            *(self._keep_running(each, spec["restartPolicy"]) for each in spec["containers"])
        )

    def _has_started(self, spec: Object) -> bool:
        state = self.state.containers[spec["name"]]
        return state.ready if "startupProbe" in spec else state.starts > 0

    async def _await_needs(self, needs: Sequence[Need], reason: str, show: Callable[[str], None]) -> None:
        said = ""
        while True:
            with contextlib.suppress(ApiError):
                if not (problem := await pod_needs.lacking(self._api, objects.namespace(self.pod), needs)):
                    return
                if problem != said:
                    show(said := problem)
                    self._wake()
                    await status_writes.warn(self._api, self.pod, reason, problem)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_running(self, spec: Object, policy: str) -> int:
        """Returns the exit code that the restart policy accepts."""
        state = self.state.containers[spec["name"]]
        for pause in itertools.chain(_BACK_OFF, itertools.repeat(_BACK_OFF[-1])):
            code = await self._run_once(spec, state)
            if policy == "Never" or (policy == "OnFailure" and code == 0):
                break
            state.wait("CrashLoopBackOff", f"back-off {pause}s restarting failed container={spec['name']}")
            await asyncio.sleep(pause)
        return code

    async def _run_once(self, spec: Object, state: pod_status.ContainerState) -> int:
        assert self._sandbox
        needs = list(pod_needs.of_environment(spec))

        def cannot_start(why: str) -> None:
            self.state.address = self._address
            state.wait("CreateContainerConfigError", why)

        await self._await_needs(needs, "Failed", cannot_start)

        def changed() -> None:
            state.ready = container.is_ready and not container.exit.done()
            self._wake()

        # A kubelet reports the address only once it has tried to start a container.
        status = pod_status.of(self.pod, replace(self.state, address=self._address))
        container = await self._sandbox.start(self.pod | {"status": status}, spec, changed)
        self.state.address = self._address
        self.starts[spec["name"]] = [*self.starts.get(spec["name"], ())[-1:], container]
        state.start()
        changed()
        state.end(code := await asyncio.shield(container.exit), message=container.message())
        self._wake()
        return code

    async def _stop(self) -> None:
        """SIGTERM, and the grace period. A pod that is gone or has its last phase gets none."""
        for task in self._tasks:
            task.cancel()
        running = [starts[-1] for starts in self.starts.values() if not starts[-1].exit.done()]
        for container in () if self._is_over else running:
            container.exit.add_done_callback(self._wake)
            container.terminate(self.pod)
        grace = self.pod["metadata"].get(
            "deletionGracePeriodSeconds", self.pod["spec"].get("terminationGracePeriodSeconds", 0)
        )
        await self.until(lambda: self._is_over or all(each.exit.done() for each in running), grace)

    async def _tear_down(self) -> None:
        for task in self._tasks:
            task.cancel()
        outcomes = await asyncio.gather(*self._tasks, return_exceptions=True)
        for name, state in self.state.containers.items():
            if "running" in state.state:
                (container := self.starts[name][-1]).kill()
                state.end(await container.exit, message=container.message())
            elif state.last and state.exit_code is None:  # it was backing off
                state.state = state.last
            elif not state.starts and objects.terminating(self.pod):
                state.end(pod_status.KILLED, "ContainerStatusUnknown")
        self.state.is_over = True
        self._wake()
        if self._sandbox:
            await self._sandbox.close()
        for error in (each for each in outcomes if isinstance(each, Exception)):
            raise error

    async def _report(self) -> None:
        while pod_status.of(self.pod, self.state) != self._reported:
            await self.until(lambda: self.pod is not self._outdated, _RETRY_SECONDS)
            if self._is_over:
                return
            self._outdated, own = self.pod, pod_status.of(self.pod, self.state)
            with contextlib.suppress(ApiError):  # after a conflict, the watch brings the newer version
                await status_writes.put(self._api, self.pod, own)
                self._reported = own
                return
