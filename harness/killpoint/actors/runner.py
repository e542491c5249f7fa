"""Starting and killing a subject's command, and keeping the end of its output."""

import os
import select
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from killpoint.actors import executables, pod_view
from killpoint.actors.forks import Forks
from killpoint.actors.home import Home
from killpoint.actors.pod_view import PodView
from killpoint.base.errors import UsageError
from killpoint.base.paths import scripts_folder
from killpoint.model.job import Job, fill
from killpoint.process.processes import Process, child_env

_KEPT_BYTES = 32 * 1024
_LARGEST_PIPE = 2**20


class Runner(Protocol):
    proxied: bool  # its requests come through the trial's proxy

    def start(self, blanks: Mapping[str, str]) -> None: ...

    def poll(self) -> int | None:
        """The first process's exit status, or minus its signal. None while it runs."""

    def alive(self) -> bool:
        """Whether any process of its tree lives, even after the first has exited."""

    def busy(self) -> bool: ...

    def terminate(self) -> None: ...

    def kill(self) -> None:
        """Return once it is dead."""

    def output(self) -> str:
        """The end of its output so far. After `kill`, nothing more will come."""

    def close(self) -> str:
        """Finish with it, and return its output."""


def for_job(
    job: Job, wake: Callable[[], None], forks: Forks | None = None, view: PodView | None = None
) -> Runner:
    """`wake` may be called when it exits, which saves waiting for the next `poll`."""
    if job.image:
        from killpoint.actors.containers import ContainerRunner  # needs an extra

        return ContainerRunner(job)
    return CommandRunner(job, wake, forks, view)


def command_line(
    job: Job, command: Sequence[str], blanks: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment for one of a job's commands."""
    env = child_env({key: fill(value, blanks) for key, value in job.env.items()})
    argv = [executables.find(command[0], job), *(fill(argument, blanks) for argument in command[1:])]
    # A program of this virtual environment expects it to be active: pyspark looks for its `python3`.
    folders = [env.get("PATH", os.defpath), scripts_folder()]
    env["PATH"] = os.pathsep.join(folders[::-1] if Path(argv[0]).parent == Path(folders[1]) else folders)
    return argv, env


class Tail:
    def __init__(self) -> None:
        self._kept = b""
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._dropped += max(0, len(self._kept) + len(chunk) - _KEPT_BYTES)
        self._kept = (self._kept + chunk)[-_KEPT_BYTES:]

    def text(self) -> str:
        note = f"[{self._dropped} earlier bytes left out]\n" if self._dropped else ""
        return note + self._kept.decode(errors="replace")


class CommandRunner:
    proxied = True

    def __init__(
        self, job: Job, wake: Callable[[], None], forks: Forks | None = None, view: PodView | None = None
    ) -> None:
        """With a `view` it runs in a pod's network."""
        self._job = job
        self._view = view
        self._forks = None if job.env or view else forks  # a variable can change how Python starts
        self._wake = wake
        self._process: Process | None = None
        self._tail = Tail()
        self._home = Home()
        reading, self._writing = os.pipe()
        os.set_blocking(reading, False)
        self._pipe = os.fdopen(reading, "rb", buffering=0)
        self._pipe_lock = threading.Lock()
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def _follow(self) -> None:
        (readable := select.poll()).register(self._pipe, select.POLLIN)
        while not self._pipe.closed:
            readable.poll()
            self._read(close_at_end=True)

    def _read(self, *, close_at_end: bool = False) -> None:
        with self._pipe_lock:
            if not self._pipe.closed:
                if chunk := self._pipe.read(_LARGEST_PIPE):
                    self._tail.add(chunk)
                elif chunk is not None and close_at_end:
                    self._pipe.close()

    def start(self, blanks: Mapping[str, str]) -> None:
        job = self._job
        argv, env = command_line(job, job.command, blanks)
        self.kill()
        kubeconfig = Path(blanks["kubeconfig"])
        env |= pod_view.API_VARIABLES if job.in_cluster else {"KUBECONFIG": str(kubeconfig)}
        mounts = self._home.enter(env, None if job.in_cluster else kubeconfig)
        if self._view:
            mounts |= {pod_view.SERVICE_ACCOUNT: kubeconfig.parent} if job.in_cluster else {}
            argv, mounts = self._view.command(argv, mounts, ()), {}
            env |= pod_view.NO_PROXY
        start = self._forks.start if self._forks else Process
        try:
            self._process = start(argv, env=env, cwd=job.folder, output=self._writing, mounts=mounts)
        except OSError as error:
            raise UsageError(
                f"cannot run {job.command[0]}: {error.strerror}. If it is a script, look at its #! line."
            ) from error
        self._process.on_exit(self._wake)

    def poll(self) -> int | None:
        return self._process.poll() if self._process else None

    def alive(self) -> bool:
        return self._process is not None and self._process.alive()

    def busy(self) -> bool:
        return self._process is not None and self._process.busy()

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def output(self) -> str:
        self._read()
        return self._tail.text()

    def close(self) -> str:
        self.kill()
        self._home.close()
        os.close(self._writing)
        self._reader.join(timeout=5)
        return self.output()
