"""Faults that end a process."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from killpoint.faults.base import Fault, Place
from killpoint.model.history import History
from killpoint.model.job import SCHEDULERS

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial


@dataclass(frozen=True)
class KillBefore(Fault):
    """SIGKILL to the subject. The write never reaches the API server."""

    kind = "kill-before"
    usage = "[=delete-root]"

    deletes_root: bool = False  # while the subject is down

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in ("", "delete-root"):
            raise ValueError("it takes no value but delete-root")
        return cls(bool(argument))

    @property
    def argument(self) -> str:
        return "delete-root" if self.deletes_root else ""

    def fits(self, place: Place) -> bool:
        return not self.deletes_root or bool(place.cast("root"))

    def strike(self, trial: "Trial") -> None:
        trial.kill()
        if self.deletes_root:  # a restart waits for this write, and so for the deletion
            trial.delete("root")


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

    def strike(self, trial: "Trial") -> None:
        trial.kill(restart=True)


@dataclass(frozen=True)
class Sigterm(Fault):
    """SIGTERM once the write is stored, which is then answered. SIGKILL follows if the subject stays."""

    kind = "sigterm"
    when = "after"

    def strike(self, trial: "Trial") -> None:
        trial.subject.terminate()


@dataclass(frozen=True)
class RestartScheduler(Fault):
    """With no name, each of the job's."""

    kind = "restart-scheduler"
    usage = "[=NAME]"
    exclusive = True

    name: str = ""

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in ("", *SCHEDULERS):
            raise ValueError(f"NAME is one of {', '.join(SCHEDULERS)}")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.name

    def variants(self, clean: History) -> list[Self]:
        return [replace(self, name=name) for name in clean.schedulers if not self.name] or [self]

    def fits(self, place: Place) -> bool:
        return bool(self.name)

    def strike(self, trial: "Trial") -> None:
        trial.restart_scheduler(self.name)
