"""A control plane for one trial. No namespace can isolate a subject that has webhooks or fixed names."""

import contextlib
from collections.abc import Iterator

from killpoint.base import progress
from killpoint.clusters.local import LocalCluster
from killpoint.install import crd_files
from killpoint.kube import addresses
from killpoint.model.job import Job
from killpoint.testbed.testbed import Testbed


def is_needed(shared: Testbed, job: Job) -> bool:
    """A kind cluster is too dear for that, so there such trials take turns."""
    return job.runs_containers and shared.cluster.name == "local"


@contextlib.contextmanager
def if_needed(shared: Testbed, job: Job) -> Iterator[Testbed]:
    """The testbed for one trial of a job."""
    if not is_needed(shared, job):
        yield shared
        return
    with contextlib.ExitStack() as undo:
        with progress.muted():
            cluster = LocalCluster(
                shared.cluster.site.model_copy(update={"port": None}), addresses.POD_NETWORK
            )
            cluster.start([crd for path in job.crd for crd in crd_files.read(path)])
            undo.callback(cluster.stop)
            undo.callback((testbed := Testbed(cluster)).close)
            testbed.cancelled, testbed.tidy = shared.cancelled, False
            for name in job.scheduler_names:
                testbed.scheduler(name, shared.scheduler(name).version.replace("custom", ""))
        yield testbed
