"""Which sweeps can have the cluster at the same time. A batch ends with idle cores, so few are best."""

from collections.abc import Iterator, Sequence

from killpoint import schedulers
from killpoint.engine.sweep import Sweep
from killpoint.testbed.testbed import Testbed


def _needs(sweep: Sweep, testbed: Testbed) -> tuple[object, ...]:
    return sweep.job.schedulers, sweep.job.has_program, sweep.crowds(testbed)


def _joins(sweep: Sweep, batch: Sequence[Sweep], testbed: Testbed) -> bool:
    if _needs(sweep, testbed) == _needs(batch[-1], testbed):
        return True
    cluster, job = testbed.cluster, sweep.job
    if cluster.schedulers_are_pods or cluster.shared:
        return False
    # A scheduler is paused while copies of it are the subject.
    others = {name for s in batch if s.job.has_program != job.has_program for name in s.job.scheduler_names}
    # No verdict waits for a build that it does not depend on.
    are_built = (schedulers.is_built(spec, cluster.site.program) for spec in job.schedulers or ())
    return others.isdisjoint(job.scheduler_names) and all(are_built)


def split(sweeps: Sequence[Sweep], testbed: Testbed) -> Iterator[list[Sweep]]:
    batch: list[Sweep] = []
    for sweep in sweeps:
        if batch and not _joins(sweep, batch, testbed):
            yield batch
            batch = []
        batch.append(sweep)
    if batch:
        yield batch
