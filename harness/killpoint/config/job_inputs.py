"""The commands and files that a job names."""

from killpoint.actors import executables
from killpoint.install import crd_files, manifests
from killpoint.kube.objects import Object
from killpoint.model.job import BLANKS, Job


def crds(job: Job) -> list[Object]:
    return [crd for path in job.crd for crd in crd_files.read(path)]


def verify(job: Job) -> None:
    """Report what is wrong with the commands or the files before anything is started."""
    for command in filter(None, (job.command, job.cleanup)) if not job.image else ():
        executables.find(command[0], job)
    crds(job)
    for path in filter(None, [*job.setup, job.apply, job.gang]):
        manifests.read(path, dict.fromkeys(BLANKS, "x"))
