"""Starts the subject again: an operator as its Deployment would, and a client as its user would."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from killpoint.model.events import NamespaceDeleted
from killpoint.trial.actor import Actor

if TYPE_CHECKING:
    from killpoint.trial.containers import Containers

MAX_CRASHES = 5


class Subject(Actor):
    rerun = False  # a client is run again after a fault, if it fails
    restart = False  # a fault has asked for it
    before_start: Callable[[], None] = staticmethod(lambda: None)
    containers: "Containers"  # those of the job's pods act for it

    @property
    def alive(self) -> bool:
        return super().alive or self.containers.alive

    def busy(self) -> bool:
        return super().busy() or self.containers.busy()

    def start(self) -> None:
        self.before_start()
        self.restart = False
        super().start()

    @property
    def may_rerun(self) -> bool:
        history = self._recorder.history
        return self.rerun and len(history.exits) <= len(history.fired())

    def _backs_off(self) -> bool:
        """A namespace refuses writes for many seconds before its roots go, and a kubelet would slow down."""
        history = self._recorder.history
        if self._killed or not history.of(NamespaceDeleted):
            return False
        crashes = sum(not each.killed for each in history.exits)
        return self._recorder.now() < history.starts[-1].at + (1 << crashes)

    def supervise(self, *, is_refused: bool) -> None:
        """`is_refused` is whether a lasting fault is in force."""
        history = self._recorder.history
        if not self.has_exited():
            return self.tend() if not self.running else None
        if history.job.is_operator and self._proxy.disruptions.down:
            return None  # it could only crash again
        if is_refused and self.rerun and not history.job.is_operator:
            return None  # a client has one rerun, which the fault would waste
        if history.job.is_operator and self._backs_off():
            return None
        exit = self._reap()
        if history.job.is_operator:
            crashes = sum(not each.killed for each in history.exits)
            again = exit.killed or (history.is_disturbed and crashes <= MAX_CRASHES)
        else:
            again = self.restart or (exit.code != 0 and self.may_rerun)
        return self.start() if again else None
