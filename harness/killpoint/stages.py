"""Which sweeps can have the cluster at the same time. A stage ends with idle cores, so few are best."""

from collections.abc import Iterator, Sequence

from killpoint import schedulers
from killpoint.lab import Lab
from killpoint.sweep import Sweep


def _needs(sweep: Sweep, lab: Lab) -> tuple[object, ...]:
    return sweep.job.schedulers, sweep.job.has_program, sweep.crowds(lab)


def _joins(sweep: Sweep, stage: Sequence[Sweep], lab: Lab) -> bool:
    if _needs(sweep, lab) == _needs(stage[-1], lab):
        return True
    cluster, job = lab.cluster, sweep.job
    if cluster.runs_pods or cluster.shared:
        return False
    # A scheduler is paused while copies of it are the subject.
    others = {name for s in stage if s.job.has_program != job.has_program for name in s.job.scheduler_names}
    # No verdict waits for a build that it does not depend on.
    are_built = (schedulers.is_built(spec, cluster.site.program) for spec in job.schedulers or ())
    return others.isdisjoint(job.scheduler_names) and all(are_built)


def split(sweeps: Sequence[Sweep], lab: Lab) -> Iterator[list[Sweep]]:
    stage: list[Sweep] = []
    for sweep in sweeps:
        if stage and not _joins(sweep, stage, lab):
            yield stage
            stage = []
        stage.append(sweep)
    if stage:
        yield stage
