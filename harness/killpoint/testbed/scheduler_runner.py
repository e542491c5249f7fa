"""Starting and stopping a scheduler that runs in the cluster, where it is the subject."""

from collections.abc import Mapping

from killpoint.schedulers.base import Scheduler


class SchedulerRunner:
    """A scheduler that runs in the cluster, as the subject. Its trials take turns."""

    proxied = False

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._running = False

    def start(self, blanks: Mapping[str, str]) -> None:
        self._running = True
        self._scheduler.start()

    def poll(self) -> int | None:
        return None if self._running else -9

    def alive(self) -> bool:
        return self._running

    def busy(self) -> bool:
        return False

    def terminate(self) -> None:
        self.kill()

    def kill(self) -> None:
        if self._running:
            self._scheduler.stop()
            self._running = False

    def output(self) -> str:
        return self._scheduler.host.evidence() if self._running else ""

    def close(self) -> str:
        output = self.output()
        self.kill()
        return output
