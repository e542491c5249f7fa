"""The few things that kind needs from the `docker` command."""

import shutil
from pathlib import Path

from packaging.version import Version

from killpoint.base.errors import KillpointError
from killpoint.base.progress import step
from killpoint.process import processes

INSTEAD = "`--cluster local` needs no Docker."
_IMAGE_SECONDS = 1800
_SAVES_ONE_PLATFORM = Version("1.48")  # the API of Docker 28


def _docker(*arguments: str, seconds: float = 15) -> processes.Outcome:
    return processes.run(["docker", *arguments], seconds=seconds)


def require() -> None:
    if not shutil.which("docker"):
        raise KillpointError(f"kind needs Docker, and there is no `docker` on PATH. {INSTEAD}")
    answer = _docker("version", "--format={{.Server.Version}}", seconds=10)
    if not answer.ok:
        raise KillpointError(f"kind needs Docker, and its daemon does not answer: {answer.tail(1)} {INSTEAD}")


def has_image(image: str) -> bool:
    return _docker("image", "inspect", "--format={{.Id}}", image).ok


def get_image(image: str, advice: str) -> None:
    if not has_image(image):
        with step(f"Pulling {image}", estimate=15):
            pull = _docker("pull", "--quiet", image, seconds=_IMAGE_SECONDS)
        if not pull.ok:
            raise KillpointError(f"cannot pull the image {image}: {pull.tail(1)} {advice} {INSTEAD}")


def save(image: str, archive: Path) -> None:
    """Save one platform. With the containerd store, a plain save also lists those that were never pulled."""

    def ask(*arguments: str, seconds: float = 15) -> str:
        answer = _docker(*arguments, seconds=seconds)
        if not answer.ok:
            raise KillpointError(f"Docker could not save the image {image}: {answer.tail(1)} {INSTEAD}")
        return answer.output.strip().rpartition("\n")[2]  # warnings come first

    options = [f"--output={archive}"]
    if Version(ask("version", "--format={{.Client.APIVersion}}")) >= _SAVES_ONE_PLATFORM:
        platform = ask("image", "inspect", "--format={{.Os}}/{{.Architecture}}", image)
        options.append(f"--platform={platform}")
    ask("image", "save", *options, image, seconds=_IMAGE_SECONDS)


def nodes(cluster: str) -> set[str]:
    """The ids of a kind cluster's containers, running or not."""
    label = f"--filter=label=io.x-k8s.kind.cluster={cluster}"
    listing = _docker("ps", "--all", "--quiet", "--no-trunc", label)
    if not listing.ok:
        raise KillpointError(f"Docker did not list its containers: {listing.tail(1)} {INSTEAD}")
    return set(listing.output.split())
