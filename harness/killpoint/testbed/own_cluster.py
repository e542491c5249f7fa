"""Further control planes, for subjects and faults that no namespace can isolate."""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

from killpoint.base import progress
from killpoint.clusters.local import LocalCluster
from killpoint.install import crd_files
from killpoint.kube import addresses
from killpoint.model.job import Job
from killpoint.testbed.testbed import Testbed

_MOST_IDLE = 2  # even an idle control plane takes memory and some processor time


def is_needed(shared: Testbed, job: Job) -> bool:
    """Webhooks and containers leave too much behind for a second trial. On kind such trials take turns."""
    return job.runs_containers and shared.cluster.name == "local"


def is_possible(shared: Testbed) -> bool:
    """A kept cluster may hold what its user has put there, which a new one would lack."""
    return shared.cluster.name == "local" and not shared.cluster.lasting


@contextlib.contextmanager
def _started(shared: Testbed, job: Job, ranges: addresses.Ranges) -> Iterator[Testbed]:
    with contextlib.ExitStack() as undo:
        with progress.muted():
            cluster = LocalCluster(shared.cluster.site.model_copy(update={"port": None}), ranges)
            cluster.start([crd for path in job.crd for crd in crd_files.read(path)])
            undo.callback(cluster.stop)
            undo.callback((testbed := Testbed(cluster)).close)
            testbed.cancelled = shared.cancelled
            for name in job.scheduler_names:
                testbed.scheduler(name, shared.scheduler(name).version.replace("custom", ""))
        yield testbed


@contextlib.contextmanager
def if_needed(shared: Testbed, job: Job) -> Iterator[Testbed]:
    """The testbed for one trial of a job."""
    if not is_needed(shared, job):
        yield shared
        return
    with _started(shared, job, addresses.POD_NETWORK) as testbed:
        testbed.tidy = False
        yield testbed


class _Spare(NamedTuple):
    job: Job
    testbed: Testbed
    stop: contextlib.ExitStack


class Spares:
    """Control planes that one trial has at a time. It leaves one as it found it, for the job's next trial."""

    def __init__(self, shared: Testbed) -> None:
        self._shared = shared
        self._idle: list[_Spare] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def lend(self, job: Job) -> Iterator[Testbed]:
        spare = self._take(job)
        try:
            yield spare.testbed
        finally:
            if spare.testbed.trouble():
                spare.stop.close()
            else:
                with self._lock:
                    self._idle.append(spare)
                self.close(keep=_MOST_IDLE)

    def _take(self, job: Job) -> _Spare:
        with self._lock:
            if spare := next((each for each in self._idle if each.job == job), None):
                self._idle.remove(spare)
                return spare
        stop = contextlib.ExitStack()
        return _Spare(job, stop.enter_context(_started(self._shared, job, addresses.UNREACHABLE)), stop)

    def close(self, keep: int = 0) -> None:
        """Stop those that have been idle for longest."""
        with self._lock:
            ended = [self._idle.pop(0) for _ in range(len(self._idle) - keep)]
        for spare in ended:
            spare.stop.close()
