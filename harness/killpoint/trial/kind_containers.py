"""The containers of a trial on kind. Their kubelets run them, and a relay brings their requests here."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from yarl import URL

from killpoint.base import loop, polling
from killpoint.base.errors import ApiError, KillpointError
from killpoint.clusters.kind import KindCluster
from killpoint.clusters.kind_container import KindContainer
from killpoint.clusters.kind_relay import Origin, Relay
from killpoint.install.removal import Removal
from killpoint.kube import evidence, objects
from killpoint.kube.api import PODS
from killpoint.kube.informer import Informer
from killpoint.kube.objects import Object
from killpoint.model import withholding
from killpoint.trial.containers import Containers, workload
from killpoint.trial.supervisor import MAX_CRASHES

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_KILLED = 137
_WATCH_SECONDS = 5  # for the watch to show a pod that has connected
_STARTING_SECONDS = 10  # a pod that is created for longer waits for something


def _id(state: Object) -> str:
    return str(state.get("containerID", "")).rpartition("/")[2]


def _statuses(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


class KindContainers(Containers):
    """Each container of the installation is an actor. One of the job's is an actor once it connects."""

    def __init__(self, trial: "Trial") -> None:
        super().__init__(trial)
        assert isinstance(trial.testbed.cluster, KindCluster)
        self._cluster = trial.testbed.cluster
        self._relays: dict[str, Relay] = {}  # by node
        self._pods: dict[str, Object] = {}  # by UID
        self._bound: dict[str, float] = {}  # by a pod's UID, when it got its node
        self._starts: dict[str, KindContainer] = {}  # by id
        self._lives: dict[str, asyncio.Task[None]] = {}
        self._ports: dict[str, asyncio.Future[int]] = {}
        self._helpers: list[asyncio.Task[None]] = []
        self._ending = contextlib.ExitStack()

    def open(self) -> None:
        cluster = self._cluster
        self._removal = Removal(cluster, [*self.job.install, *self.job.values])
        self.foreign = self._removal.before
        loop.run(self._trial.testbed.observer.forget(self._removal.definitions))
        pods = cluster.api.request("GET", PODS.path())["items"]
        self._foreign_workloads = {(objects.namespace(pod), workload(pod)) for pod in pods}
        self._tls = cluster.api_server_identity.context()
        self._anonymous = ssl.create_default_context(cafile=cluster.api_server_identity.ca)
        self._anonymous.verify_flags &= ~ssl.VERIFY_X509_STRICT  # kubeadm's certificates may not meet it
        service, addresses = cluster.addresses()
        self._relays = {node: Relay(node, self._route) for node in addresses}
        with contextlib.ExitStack() as undo:
            undo.callback(lambda: loop.run(self._close_relays()))
            self.run_beside(Informer(cluster.api.aio, PODS, self._on_pod).run)
            loop.run(self._open_relays(service, addresses))
            self._ending = undo.pop_all()

    async def _open_relays(self, service: str, addresses: dict[str, str]) -> None:
        opening = (relay.open(addresses[node], service) for node, relay in self._relays.items())
        for error in filter(None, await asyncio.gather(*opening, return_exceptions=True)):
            raise error

    async def _close_relays(self) -> None:
        await self._stop_helpers()
        await asyncio.gather(*(relay.close() for relay in self._relays.values()))

    def run_beside(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def start() -> None:
            self._helpers.append(asyncio.create_task(work()))

        loop.run(start())

    async def _stop_helpers(self) -> None:
        for helper in self._helpers:
            helper.cancel()
        await asyncio.gather(*self._helpers, return_exceptions=True)

    def begin(self) -> None:
        super().begin()
        with contextlib.suppress(ApiError):  # its conversion webhook may be down, which the trial will say
            self._removal.note(self._trial.history.namespace)

    def close(self) -> None:
        """The relays stay until the pods have gone, which would otherwise reach the API server itself."""
        self._is_closed = True
        trial = self._trial
        with self._ending:
            running = loop.run(self._end_actors())
            if trial.testbed.cancelled.is_set() and not self._cluster.lasting:
                return
            try:
                self._removal.stop_workloads()
                for container in running:  # a kubelet takes seconds, in which the next trial begins
                    container.kill()
                for uid in trial.outside.originals.keys() - self.foreign:
                    del trial.outside.originals[uid]
                polling.until(self._restore, "what it changed was not put back")
                self._removal.finish()
                loop.run(trial.testbed.observer.forget(self._removal.definitions))
            except KillpointError as error:
                self._cluster.spoil(f"an installation could not be removed from the cluster: {error}")

    def _restore(self) -> bool:
        loop.run(self._trial.outside.restore())
        return True

    async def _end_actors(self) -> list[KindContainer]:
        """Returns those that still run."""
        await self._stop_helpers()
        running = [container for container in self._starts.values() if not container.exit.done()]
        for container in running:
            container.exit.set_result(_KILLED)
        await asyncio.gather(*self._lives.values())
        return running

    # On the loop

    def _is_foreign(self, pod: Object) -> bool:
        return (objects.namespace(pod), workload(pod)) in self._foreign_workloads

    async def _route(self, origin: Origin | None) -> int | None:
        """What was in the cluster before the trial reaches the API server as if there were no relay."""
        deadline = time.monotonic() + _WATCH_SECONDS
        while origin and origin.pod_uid not in self._pods and time.monotonic() < deadline:
            await asyncio.sleep(_WATCH_SECONDS / 100)
        if not (origin and (pod := self._pods.get(origin.pod_uid))):
            return None
        if self._is_foreign(pod):
            return URL(self._cluster.api.aio.server).port
        if origin.id not in self._starts and (
            self._is_closed or not self._start_of(pod, origin.name, origin.id)
        ):
            return None
        return await asyncio.shield(self._ports[origin.id])

    def _on_pod(self, pod: Object, deleted: bool) -> None:
        uid = objects.uid(pod)
        self._pods[uid] = pod
        if objects.is_bound(pod) and not self._is_foreign(pod):
            self._bound.setdefault(uid, time.monotonic())
            for status in _statuses(pod):
                self._on_status(pod, status)
        if deleted:
            del self._pods[uid]
            for container in self._unended(pod):
                container.is_stopped = True
                container.exit.set_result(_KILLED)
        self._recorder.changed.set()

    def _unended(self, pod: Object, name: str = "") -> list[KindContainer]:
        return [
            each
            for each in self._starts.values()
            if objects.uid(each.pod) == objects.uid(pod) and name in ("", each.spec["name"])
            if not each.exit.done()
        ]

    def _on_status(self, pod: Object, status: Object) -> None:
        states = (status.get(key, {}).get("terminated") for key in ("lastState", "state"))
        codes = {_id(ended): ended["exitCode"] for ended in states if ended}
        for id in filter(None, [*codes, _id(status)]) if self._is_installed(pod) else ():
            self._start_of(pod, status["name"], id)
        # The last two are how killpoint ends a pod.
        is_stopped = objects.terminating(pod) or "activeDeadlineSeconds" in pod["spec"]
        is_stopped |= objects.phase(pod) == "Succeeded"
        for container in self._unended(pod, status["name"]):
            is_current = container.id == _id(status)
            if container.id in codes or (container.was_listed and not is_current):
                code = codes.get(container.id, _KILLED)
                container.is_ready = False
                container.is_stopped |= bool(code) and is_stopped
                container.exit.set_result(code)
            elif is_current:
                container.was_listed, container.is_ready = True, status["ready"] and not container.is_stopped

    def _start_of(self, pod: Object, name: str, id: str) -> KindContainer | None:
        """None for an ephemeral container."""
        specs = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
        if id not in self._starts and (spec := next((each for each in specs if each["name"] == name), None)):
            withholding.learn_manifest(pod)  # its containers may print their arguments
            same = (c for c in self._starts.values() if objects.uid(c.pod) == objects.uid(pod))
            earlier = [self._lives[each.id] for each in same if each.spec["name"] == name]
            self._starts[id] = container = KindContainer(pod, spec, id, self._relays[pod["spec"]["nodeName"]])
            self._ports[id] = asyncio.get_running_loop().create_future()
            self._lives[id] = asyncio.create_task(self._live(container, earlier))
        return self._starts.get(id)

    async def _live(self, container: KindContainer, earlier: list[asyncio.Task[None]]) -> None:
        """A kubelet does not wait for a fault to be done, so the next start's connections do."""
        await asyncio.gather(*earlier)
        await self.starting(container)
        port = await self._trial.proxy.open_port(self._name(container), self._tls, self._anonymous)
        self._ports[container.id].set_result(port)
        code = await container.exit
        await asyncio.to_thread(container.read_log)
        await self.exited(container, code)

    # What the trial asks

    def trouble(self) -> str | None:
        return next(filter(None, (relay.trouble for relay in self._relays.values())), None)

    def check_starts(self) -> None:
        for pod in (pod for pod in list(self._pods.values()) if not self._is_foreign(pod)):
            if problem := evidence.lasting_pull_failure(self._cluster.api, pod):
                raise KillpointError(
                    f"{objects.label(pod)} {problem}. --kind-load copies an image from this machine"
                )
            for status in _statuses(pod):
                # Its kubelet waits 10 s before the third start, and twice as long before each further one.
                if status["restartCount"] > MAX_CRASHES // 2 and "running" not in status["state"]:
                    raise KillpointError(
                        f"the container {status['name']} of {objects.label(pod)} keeps exiting"
                    )

    def busy(self) -> bool:
        """The time that a kubelet takes to start a pod is not the subject's."""
        recent = (uid for uid, at in list(self._bound.items()) if time.monotonic() - at < _STARTING_SECONDS)
        pods = filter(None, map(self._pods.get, recent))
        return super().busy() or any(
            not _statuses(p) or objects.waits_for(p, "ContainerCreating") for p in pods
        )
