"""Faults that end a process."""

from dataclasses import dataclass
from typing import Self

from killpoint.faults.base import Fault, Stage
from killpoint.subject import SCHEDULERS


@dataclass(frozen=True)
class KillBefore(Fault):
    """SIGKILL to the subject. The write never reaches the API server."""

    kind = "kill-before"

    def strike(self, stage: Stage) -> None:
        stage.kill()


@dataclass(frozen=True)
class KillAfter(KillBefore):
    """SIGKILL to the subject once the write is stored, before it is answered."""

    kind = "kill-after"
    when = "after"


@dataclass(frozen=True)
class Restart(Fault):
    """As kill-after, and the subject is started again even if it is a client."""

    kind = "restart"
    when = "after"

    def strike(self, stage: Stage) -> None:
        stage.kill(restart=True)


@dataclass(frozen=True)
class RestartScheduler(Fault):
    kind = "restart-scheduler"
    usage = "=NAME"
    exclusive = True

    name: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in SCHEDULERS:
            raise ValueError(f"NAME is one of {', '.join(SCHEDULERS)}")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.name

    def strike(self, stage: Stage) -> None:
        stage.restart_scheduler(self.name)
