"""What the trials of a run share: the cluster, its observer and its schedulers."""

import contextlib
import threading
from collections.abc import Mapping, Sequence

from killpoint import schedulers
from killpoint.actors.forks import Forks
from killpoint.actors.pod_network import PodNetwork
from killpoint.base import loop
from killpoint.base.errors import Cancelled, Unavailable
from killpoint.base.polling import throttled
from killpoint.base.progress import step
from killpoint.clusters.attached import Attached
from killpoint.clusters.base import Cluster
from killpoint.kube.objects import Object
from killpoint.model.job import Job
from killpoint.schedulers.base import Scheduler
from killpoint.testbed.clock import Clock
from killpoint.testbed.observer import Observer

_LOOK_SECONDS = 0.1


class Testbed:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.cancelled = threading.Event()
        self.tidy = True  # a trial removes its objects once it is judged
        self._schedulers: dict[str, Scheduler | Unavailable] = {}
        self._network: PodNetwork | None = None
        self._paused: set[str] = set()
        self._lock = threading.RLock()

        identity = cluster.proxy_identity()
        self.proxy_ca, self.proxy_tls = identity.ca.read_bytes(), identity.context()

        self.observer = Observer(cluster.api.aio, cluster.empty_namespace)
        try:
            loop.run(self.observer.refresh())
            self.clock = Clock()
        except BaseException:  # nobody has this testbed yet, so nobody else would end its watches
            loop.run(self.observer.close())
            raise
        self.forks = Forks()
        self.recent_trouble = throttled(self.trouble, _LOOK_SECONDS)

    @property
    def components(self) -> dict[str, str]:
        running = {n: s.version for n, s in self._schedulers.items() if not isinstance(s, Unavailable)}
        return self.cluster.components | running

    @property
    def network(self) -> PodNetwork:
        """Made when it is first needed."""
        with self._lock:
            if self._network is None:
                self._network = PodNetwork()
                loop.run(self._network.open())
            return self._network

    def install_crds(self, crds: Sequence[Object]) -> None:
        self.cluster.install_crds(crds)
        loop.run(self.observer.refresh())

    def install_together(self, versions: Mapping[str, str]) -> None:
        """Schedulers that are built, by name. One's waits then overlap the others' work."""
        with self._lock, contextlib.ExitStack() as on_error:
            new: dict[str, Scheduler] = {}
            for name in (name for name in versions if name not in self._schedulers):
                with contextlib.suppress(Unavailable):  # its jobs will be told
                    new[name] = schedulers.create(name, self.cluster, versions[name])
                    on_error.callback(new[name].host.release)
            if len(new) > 1:
                with step("Installing the schedulers' CRDs", estimate=6):
                    self.cluster.install_crds([crd for s in new.values() for crd in s.host.definitions()])
                    for scheduler in new.values():
                        scheduler.host.head_start()
                for scheduler in new.values():
                    scheduler.install()
                self._schedulers |= new
                loop.run(self.observer.refresh())
            on_error.pop_all()

    def scheduler(self, name: str, version: str = "") -> Scheduler:
        """A scheduler, built and installed when it is first needed."""
        with self._lock:
            if name not in self._schedulers:
                try:
                    scheduler = schedulers.create(name, self.cluster, version)
                    scheduler.install()
                    self._schedulers[name] = scheduler
                    loop.run(self.observer.refresh())
                except Unavailable as error:
                    self._schedulers[name] = error
            found = self._schedulers[name]
            if isinstance(found, Unavailable):
                raise found
            return found

    def is_hosted(self, job: Job) -> bool:
        """Whether the subject is a scheduler in the cluster, of which there is one and no copy."""
        return not job.has_program and self.scheduler(job.scheduler_names[0]).host.in_cluster

    def may_restart(self, job: Job) -> bool:
        return all(self.scheduler(name).host.restartable for name in job.scheduler_names)

    def set_running(self, name: str, running: bool) -> None:
        """The shared scheduler pauses while trials run copies of their own."""
        scheduler = self.scheduler(name)
        if running and name in self._paused:
            scheduler.start()
            self._paused.remove(name)
        elif not running and name not in self._paused:
            scheduler.stop()
            self._paused.add(name)

    def resume(self) -> None:
        for name in list(self._paused):
            self.set_running(name, True)

    def leave_as_it_is(self) -> None:
        """Nothing that the trials make is removed. The cluster has to be a kept one."""
        assert isinstance(self.cluster, Attached)
        self.tidy = False
        self.cluster.leave_as_it_is()

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled("the run was interrupted")

    def trouble(self) -> str | None:
        running = [s for s in list(self._schedulers.values()) if not isinstance(s, Unavailable)]
        return self.cluster.trouble() or next(filter(None, (s.trouble() for s in running)), None)

    def close(self) -> None:
        self.forks.close()
        if self._network:
            loop.run(self._network.close())
        loop.run(self.clock.close())
        loop.run(self.observer.close())
        for scheduler in self._schedulers.values():
            if not isinstance(scheduler, Unavailable):
                scheduler.host.release()
