"""The one client of Docker's daemon, for subjects that are images and for kind."""

import contextlib
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.version import Version

from killpoint.base.errors import KillpointError
from killpoint.base.progress import step
from killpoint.process import processes

INSTEAD = "`--cluster local` needs no Docker, unless a job has an `image`."
_ANSWER_SECONDS = 10
_EXEC_SECONDS = 60
_SAVE_SECONDS = 1800
_SAVES_ONE_PLATFORM = Version("1.48")  # the API of Docker 28


@functools.cache
def client(needed_by: str = "kind") -> Any:
    """It sets DOCKER_HOST to the daemon that it found, so kind uses the same one."""
    try:
        from testcontainers.core.config import testcontainers_config
        from testcontainers.core.docker_client import DockerClient
    except ImportError as error:
        raise KillpointError(
            f"{needed_by} needs the extra kind: pip install '.[kind]' in a checkout. {INSTEAD}"
        ) from error
    # Its reaper listens on every interface. Our own reaper does that work.
    testcontainers_config.ryuk_disabled = True
    with errors(f"{needed_by} needs Docker, and its daemon does not answer", INSTEAD):
        DockerClient(timeout=_ANSWER_SECONDS).client.close()
        return DockerClient().client


@contextlib.contextmanager
def errors(what: str, advice: str = "") -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        cause = str(getattr(error, "explanation", None) or error).rstrip(".")
        raise KillpointError(f"{what}: {cause}. {advice}".rstrip()) from error


def has_image(image: str) -> bool:
    images = client().images
    with contextlib.suppress(KillpointError), errors(""):  # a pull will say what is wrong
        return bool(images.get(image))
    return False


def get_image(image: str, advice: str = "") -> None:
    if not has_image(image):
        with (
            step(f"Pulling {image}", estimate=15),
            errors(f"cannot pull the image {image}", f"{advice} {INSTEAD}".lstrip()),
        ):
            client().images.pull(image)


def containers(label: str, value: str) -> list[Any]:
    """Those with this label, running or not."""
    listing = client().containers
    with errors("Docker did not list its containers", INSTEAD):
        return list(listing.list(all=True, sparse=True, filters={"label": f"{label}={value}"}))


def require() -> None:
    """For kind, which runs the `docker` command."""
    if not shutil.which("docker"):
        raise KillpointError(f"kind needs Docker, and there is no `docker` on PATH. {INSTEAD}")
    client()


def nodes(cluster: str) -> set[str]:
    """The ids of a kind cluster's containers."""
    return {container.id for container in containers("io.x-k8s.kind.cluster", cluster)}


def execute(container: str, *argv: str) -> processes.Outcome:
    return processes.run(["docker", "exec", container, *argv], seconds=_EXEC_SECONDS)


def save(image: str, archive: Path) -> None:
    """Save one platform. With the containerd store, a plain save also lists those that were never pulled."""

    def ask(*arguments: str, seconds: float = 15) -> str:
        answer = processes.run(["docker", *arguments], seconds=seconds)
        if not answer.ok:
            raise KillpointError(f"Docker could not save the image {image}: {answer.tail(1)} {INSTEAD}")
        return answer.output.strip().rpartition("\n")[2]  # warnings come first

    # The client library cannot name a platform, so this uses the command that kind needs anyway.
    options = [f"--output={archive}"]
    if Version(ask("version", "--format={{.Client.APIVersion}}")) >= _SAVES_ONE_PLATFORM:
        platform = ask("image", "inspect", "--format={{.Os}}/{{.Architecture}}", image)
        options.append(f"--platform={platform}")
    ask("image", "save", *options, image, seconds=_SAVE_SECONDS)
