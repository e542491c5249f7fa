"""A subject that is an image. As a script, it removes the containers of a killpoint that has died."""

import contextlib
import secrets
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from killpoint.actors.runner import Tail
from killpoint.base.errors import KillpointError, UsageError
from killpoint.model.job import Job, fill
from killpoint.process import docker, processes, reaper

KUBECONFIG = "/killpoint/kubeconfig"
FILES = "/killpoint/files"  # the subject file's folder

_LABEL = "killpoint.dev/trial"


def require(image: str) -> None:
    docker.client("an `image`")
    docker.get_image(image)


class ContainerRunner:
    proxied = True

    def __init__(self, job: Job) -> None:
        assert job.image
        self._job, self._image = job, job.image
        self._tail = Tail()
        self._container: Any = None
        self._follower: threading.Thread | None = None
        self._pid: int | None = None
        self._status: int | None = None
        docker.client("an `image`")
        self._undo = processes.Undo()
        self._label = {_LABEL: secrets.token_hex(8)}
        self._undo.on_death([sys.executable, "-m", __name__, self._label[_LABEL]])

    def start(self, blanks: Mapping[str, str]) -> None:
        from testcontainers.core.container import DockerContainer

        self._remove()
        # The image's user may be anyone. The file's folder still keeps this machine's other users out.
        Path(blanks["kubeconfig"]).chmod(0o644)
        inside = {**blanks, "kubeconfig": KUBECONFIG}
        env = {key: fill(value, inside) for key, value in self._job.env.items()} | {"KUBECONFIG": KUBECONFIG}
        with docker.errors(f"cannot start a container of {self._image}"):
            # The host's network, because the proxy listens on loopback alone.
            self._container = DockerContainer(
                self._image,
                command=[fill(argument, inside) for argument in self._job.command] or None,
                env=env,
                volumes=[(blanks["kubeconfig"], KUBECONFIG, "ro"), (str(self._job.folder), FILES, "ro")],
                network_mode="host",
                labels=self._label,
            )
            try:
                started = self._container.start().get_wrapped_container()
            except Exception as error:
                if "executable file not found" in str(error) or "no such file" in str(error):
                    raise UsageError(
                        f"cannot run {self._image}: {str(error).rpartition('exec: ')[2]}"
                    ) from error
                raise
            started.reload()
        self._status, self._pid = None, _if_visible(started.attrs["State"]["Pid"], started.id)
        self._follower = threading.Thread(target=self._follow, args=(started,), daemon=True)
        self._follower.start()

    def _follow(self, started: Any) -> None:
        status = -1
        try:
            with contextlib.suppress(KillpointError), docker.errors(""):
                for chunk in started.logs(stream=True, follow=True):
                    self._tail.add(chunk)
            with contextlib.suppress(KillpointError), docker.errors(""):
                status = started.wait()["StatusCode"]
        finally:
            self._status = status

    def poll(self) -> int | None:
        return self._status

    def alive(self) -> bool:
        """A container's processes all end with its first."""
        return self._follower is not None and self._status is None

    def busy(self) -> bool:
        tree = [self._pid, *reaper.descendants(self._pid)] if self._pid and self.alive() else []
        return any(map(reaper.is_working, tree))

    def terminate(self) -> None:
        with contextlib.suppress(KillpointError), docker.errors(""):  # it may have exited just now
            self._container.get_wrapped_container().kill("SIGTERM")

    def kill(self) -> None:
        if self._follower and self._status is None:
            with contextlib.suppress(KillpointError), docker.errors(""):  # it may have exited just now
                self._container.get_wrapped_container().kill()
            self._follower.join(timeout=60)
            if self._status is None:
                raise KillpointError(f"Docker did not kill the container of {self._image}")

    def _remove(self) -> None:
        container, self._container = self._container, None
        if container:
            with docker.errors(f"cannot remove a container of {self._image}"):
                container.stop()

    def output(self) -> str:
        return self._tail.text()

    def close(self) -> str:
        with self._undo:
            self._remove()
        if self._follower:
            self._follower.join(timeout=5)
        return self._tail.text()


def _if_visible(pid: int, container: str) -> int | None:
    """None where the daemon's process ids are not ours. Then the subject is idle whenever it is silent."""
    with contextlib.suppress(OSError):
        if container in Path(f"/proc/{pid}/cgroup").read_text():
            return pid
    return None


if __name__ == "__main__":
    for left in docker.containers(_LABEL, sys.argv[1]):
        left.remove(force=True, v=True)
