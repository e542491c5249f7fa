"""The containers of a trial that run as processes. Each is an actor, with its service account's rights."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from killpoint.base import loop
from killpoint.base.errors import KillpointError
from killpoint.clusters.kind_container import KindContainer
from killpoint.clusters.local import LocalCluster
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.node.process_container import ProcessContainer
from killpoint.node.process_runtime import ProcessRuntime
from killpoint.node.services import Services
from killpoint.trial.supervisor import MAX_CRASHES

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_POLL_SECONDS = 0.05

Container = ProcessContainer | KindContainer


@dataclass
class _Actor:
    container: Container
    has_talked: bool = False  # to the API, in an earlier start
    is_running: bool = True


def workload(pod: Object) -> str:
    """The name of what made a pod, which is the same in every trial."""
    name = next((str(owner["name"]) for owner in objects.owners(pod)), objects.name(pod))
    return name.removesuffix(f"-{objects.labels(pod).get('pod-template-hash')}")


class Containers:
    """The runtime calls it on the loop. Faults and waits call it from their own threads."""

    def __init__(self, trial: "Trial") -> None:
        self.job = trial.history.job
        self.is_installing = bool(self.job.install)
        self.actors: dict[str, _Actor] = {}  # by name, the last start of each
        self.foreign: set[str] = set()  # the UIDs of what was in the cluster before
        self._trial = trial
        self._recorder = trial.recorder
        self._installed: set[tuple[str, str]] = set()  # namespaces and workloads
        self._is_closed = False

    def open(self) -> None:
        trial, cluster = self._trial, self._trial.testbed.cluster
        assert isinstance(cluster, LocalCluster) and cluster.kubelet
        network, kubelet = trial.testbed.network, cluster.kubelet
        self.blanks, self.proxy_port = trial.workload.blanks, trial.proxy.port
        cluster.egress.dial = network.dial
        kubelet.runtime = ProcessRuntime(cluster.api.aio, network, self, cluster.folder / "claims")
        loop.run(kubelet.add(Services(cluster.api.aio, network).run))
        self._kubelet = kubelet

    def run_beside(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Until the trial ends."""
        loop.run(self._kubelet.add(work))

    def close(self) -> None:
        self._is_closed = True
        loop.run(self._kubelet.stop())

    # What the runtime asks

    def _is_installed(self, pod: Object) -> bool:
        key = objects.namespace(pod), workload(pod)
        if self.is_installing:
            self._installed.add(key)
        return key in self._installed

    def completes(self, pod: Object, spec: Object) -> bool:
        """An installation would wait for ever for a hook that never ends."""
        if is_installed := self._is_installed(pod):
            self._recorder.remark(f"no --image fits {spec['image']}, so its container is only simulated")
        return is_installed and pod["spec"]["restartPolicy"] != "Always"

    def _name(self, container: Container) -> str:
        """That of its last start, or else the first that no other container has."""
        pod, own = container.pod, container.spec["name"]
        base = f"{workload(pod)}/{own}" if self._is_installed(pod) else f"{e.POD}{own}"
        names = itertools.chain([base], (f"{base}#{number}" for number in itertools.count(2)))
        return next(
            name
            for name in names
            if name not in self.actors or objects.uid(self.actors[name].container.pod) == objects.uid(pod)
        )

    async def starting(self, container: Container) -> None:
        name = self._name(container)
        before = self.actors.get(name)
        has_talked = bool(before and before.has_talked) or name in self._recorder.first_request
        self.actors[name] = _Actor(container, has_talked)
        if token := container.tokens.get(""):
            self._trial.proxy.admit(name, token)
        if not self.is_installing:
            self._recorder.record(e.Start(actor=name))

    async def exited(self, container: Container, code: int) -> None:
        name, trial = self._name(container), self._trial
        trial.proxy.shut_out(name)
        await trial.proxy.drain()
        output = container.tail.text()
        for token in container.tokens.values():
            output = output.replace(token, "[token]")
        if output:
            self._recorder.record(e.Output(actor=name, text=output))
        if not (self.is_installing or self._is_closed):
            self._recorder.record(e.Exit(actor=name, code=code, killed=container.is_stopped))
            if code and not container.is_stopped and self._trial.history.fired():
                self._note_failure(container)
        self.actors[name].is_running = False
        await trial.leases.expire(name)
        while trial.proxy.disruptions.down and not self._is_closed:  # it could only crash again
            await asyncio.sleep(_POLL_SECONDS)

    # What the trial asks

    def trouble(self) -> str | None:
        """Why their requests no longer arrive."""
        return None

    def check_starts(self) -> None:
        """Raises if one of them will never run."""
        for worker in list(self._kubelet.workers.values()):
            for name, state in worker.state.containers.items():
                if state.starts > MAX_CRASHES:
                    raise KillpointError(f"the container {name} of {objects.label(worker.pod)} keeps exiting")

    def begin(self) -> None:
        """The installation is complete, and its history begins."""
        self.is_installing = False
        for name, actor in list(self.actors.items()):
            actor.has_talked |= name in self._recorder.first_request
            if actor.is_running:
                self._recorder.record(e.Start(actor=name), is_connected=actor.has_talked)

    @property
    def alive(self) -> bool:
        """Whether one runs, or the job has an object from which one may yet come."""
        if not self.job.runs_containers:
            return False
        if any(actor.is_running for actor in list(self.actors.values())) or self._trial.lag.is_unseen():
            return True
        unfinished = (obj for obj in self._recorder.alive() if not objects.finished(obj))
        return any(self.job.command_of(each) for obj in unfinished for each in objects.containers(obj))

    def runs_in(self, pod: Object) -> bool:
        """Whether a process of a pod has yet to end."""
        statuses = pod["status"].get("containerStatuses", ())
        ended = {status["name"] for status in statuses if "terminated" in status["state"]}
        return any(self.job.command_of(c) and c["name"] not in ended for c in pod["spec"]["containers"])

    def busy(self) -> bool:
        return any(actor.is_running and actor.container.busy() for actor in list(self.actors.values()))

    @property
    def are_back(self) -> bool:
        """Whether each of the installation's that uses the API is ready, and has used it since its start."""
        return all(
            actor.container.is_ready and name in self._recorder.first_request
            for name, actor in list(self.actors.items())
            if actor.has_talked and not name.startswith(e.POD) and self._is_restarted(actor.container)
        )

    def _is_restarted(self, container: Container) -> bool:
        pod = self._trial.testbed.observer.alive.get(objects.uid(container.pod)) and container.pod
        return bool(
            pod and pod["spec"]["restartPolicy"] == "Always" and container.spec in pod["spec"]["containers"]
        )

    def kill(self, name: str) -> None:
        self._trial.proxy.shut_out(name)
        self._note_failure(container := self.actors[name].container)
        container.kill(wait=True)

    def terminate(self, name: str) -> None:
        """SIGKILL follows after --settle, as for a command."""
        self._note_failure(container := self.actors[name].container)
        container.terminate()

        async def kill_later() -> None:
            running = asyncio.get_running_loop()
            timer = running.call_later(
                self.job.times.settle, lambda: running.run_in_executor(None, container.kill)
            )
            container.exit.add_done_callback(lambda _: timer.cancel())

        loop.run(kill_later())

    def _note_failure(self, container: Container) -> None:
        """A job that has lost a pod for good cannot be compared with the clean run."""
        if container.pod["spec"]["restartPolicy"] == "Never":
            seen = len(self._trial.history.versions)
            self._recorder.record(e.PodFailed(uid=objects.uid(container.pod), seen=seen))
