"""The commands and files that a job names."""

from killpoint.actors import executables
from killpoint.base.errors import UsageError
from killpoint.clusters.site import Site
from killpoint.install import crd_files, installation, manifests
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.job import BLANKS, Job

_BLANKS = dict.fromkeys(BLANKS, "x")


def crds(job: Job) -> list[Object]:
    return [crd for path in job.crd for crd in crd_files.read(path)]


def verify(job: Job, site: Site) -> None:
    """Report what is wrong with the commands or the files before anything is started."""
    for command in filter(None, (job.command, job.cleanup, job.outcome)) if not job.image else ():
        executables.find(command[0], job)
    crds(job)
    for path in filter(None, [*job.setup, job.apply, *job.update, job.gang]):
        manifests.read(path, _BLANKS, site.program)
    if job.update and not job.apply:
        raise UsageError("--update FILE changes an operator's workload, so it needs --apply FILE")
    if job.delete and job.cleanup:
        raise UsageError("--delete and --cleanup both say how the job is removed. Give one of them")
    for command in job.images.values():
        executables.find(command[0], job)
    if job.install and site.cluster == "existing":
        raise UsageError("--install works only on the local cluster and on kind")
    if job.images and site.cluster != "local":
        raise UsageError("--image PATTERN=COMMAND works only on the local cluster. Elsewhere the image runs")
    if job.image and (job.in_cluster or job.runs_containers):
        raise UsageError("a job that is an image cannot have `in-cluster`, `install` or `images`")
    if job.values and not any(map(installation.is_chart, job.install)):
        raise UsageError("--values FILE is for a chart, and --install names none")
    if job.install:
        _verify_installation(job, site)


def _verify_pull_policies(containers: list[Object], site: Site) -> None:
    """A node that pulls would fail, or run another image than the one that is meant."""

    def tagged(image: str) -> str:
        return image if ":" in image.rpartition("/")[2] else f"{image}:latest"

    for container in containers:
        image = tagged(str(container.get("image")))
        policy = container.get("imagePullPolicy") or ("Always" if image.endswith(":latest") else "")
        if policy == "Always" and image in map(tagged, site.kind_load):
            raise UsageError(
                f"the imagePullPolicy of the container {container.get('name')} is Always, so it would not "
                f"run the {image} of --kind-load. Set it to IfNotPresent"
            )


def _verify_installation(job: Job, site: Site) -> None:
    if job.command:
        raise UsageError("with --install the subject is what it installs, so no command follows")
    if not job.apply:
        raise UsageError("--install needs --apply FILE, the operator's workload")
    found = [
        obj for path in job.install for obj in installation.read(path, job.values, _BLANKS, site.program)
    ]
    containers = [container for obj in found for container in objects.containers(obj)]
    if site.cluster == "kind":
        _verify_pull_policies(containers, site)
    elif not any(map(job.command_of, containers)):
        images = ", ".join(dict.fromkeys(str(container.get("image")) for container in containers))
        raise UsageError(
            "no image is pulled on the local cluster, so --image PATTERN=COMMAND has to say what runs in "
            f"place of the operator's. The installation's images are: {images or 'none'}"
        )
