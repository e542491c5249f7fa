"""The commands and files that a job names."""

from collections.abc import Mapping
from pathlib import Path

from killpoint.actors import executables
from killpoint.install import crd_files, manifests
from killpoint.kube.objects import Object
from killpoint.model.job import BLANKS, Job


def crds(job: Job) -> list[Object]:
    return [crd for path in job.crd for crd in crd_files.read(path)]


def verify(job: Job, programs: Mapping[str, Path]) -> None:
    """Report what is wrong with the commands or the files before anything is started."""
    for command in filter(None, (job.command, job.cleanup, job.outcome)) if not job.image else ():
        executables.find(command[0], job)
    crds(job)
    for path in filter(None, [*job.setup, job.apply, job.gang]):
        manifests.read(path, dict.fromkeys(BLANKS, "x"), programs)
