"""Starting and killing a subject's command, and keeping the end of its output."""

import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from killpoint.actors import executables
from killpoint.actors.forks import Forks
from killpoint.base.errors import UsageError
from killpoint.base.paths import scripts_folder
from killpoint.model.job import Job, fill
from killpoint.process.processes import Child, Process, child_env

_KEPT_BYTES = 32 * 1024


class Runner(Protocol):
    proxied: bool  # its requests come through the trial's proxy

    def start(self, blanks: Mapping[str, str]) -> None: ...

    def poll(self) -> int | None:
        """The exit status, or minus the signal. None while it runs."""

    def busy(self) -> bool: ...

    def terminate(self) -> None: ...

    def kill(self) -> None:
        """Return once it is dead."""

    def close(self) -> str:
        """Finish with it, and return its output."""


def for_job(job: Job, wake: Callable[[], None], forks: Forks | None = None) -> Runner:
    """`wake` may be called when it exits, which saves waiting for the next `poll`."""
    if job.image:
        from killpoint.actors.containers import ContainerRunner  # needs an extra

        return ContainerRunner(job)
    return CommandRunner(job, wake, forks)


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

    def __init__(self, job: Job, wake: Callable[[], None], forks: Forks | None = None) -> None:
        self._job = job
        self._forks = None if job.env else forks  # a variable can change how Python starts
        self._wake = wake
        self._process: Child | None = None
        self._tail = Tail()
        reading, self._writing = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reader.start()

    def _read(self, descriptor: int) -> None:
        with open(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(2**16):
                self._tail.add(chunk)

    def start(self, blanks: Mapping[str, str]) -> None:
        job = self._job
        env = child_env({key: fill(value, blanks) for key, value in job.env.items()})
        env["KUBECONFIG"] = blanks["kubeconfig"]
        # kubectl would otherwise leave a folder in the user's home for each proxy's port.
        env.setdefault("KUBECACHEDIR", str(Path(blanks["kubeconfig"]).with_name("cache")))
        argv = [
            executables.find(job.command[0], job),
            *(fill(argument, blanks) for argument in job.command[1:]),
        ]
        # A program of this virtual environment expects it to be active: pyspark looks for its `python3`.
        folders = [env.get("PATH", os.defpath), scripts_folder()]
        env["PATH"] = os.pathsep.join(folders[::-1] if Path(argv[0]).parent == Path(folders[1]) else folders)
        forked = self._forks.start(argv, env, job.folder, self._writing) if self._forks else None
        try:
            self._process = forked or Process(argv, env=env, cwd=job.folder, output=self._writing)
        except OSError as error:
            raise UsageError(
                f"cannot run {job.command[0]}: {error.strerror}. If it is a script, look at its #! line."
            ) from error
        self._process.on_exit(self._wake)

    def poll(self) -> int | None:
        return self._process.poll() if self._process else None

    def busy(self) -> bool:
        return self._process is not None and self._process.busy()

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def close(self) -> str:
        self.kill()
        os.close(self._writing)
        self._reader.join(timeout=5)
        return self._tail.text()
