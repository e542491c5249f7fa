"""What a fault is, and what it may do to a trial."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol, Self

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import FaultRecord, History, Request, State
from killpoint.model.steps import Step

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial


class Stage(Protocol):
    """A trial, as a fault sees it. A role is `root` or one of the job's."""

    def kill(self, *, restart: bool = False) -> None: ...

    def restart_scheduler(self, name: str) -> None: ...

    def edit(self, role: str, patch: Object) -> None: ...

    def delete(self, role: str) -> None: ...

    def fail(self, role: str) -> None: ...


@dataclass(frozen=True)
class Place:
    """A step, as an earlier trial took it."""

    history: History
    write: Request
    step: Step

    @cached_property
    def state(self) -> State:
        """What the cluster held just before."""
        return self.history.before(self.write)

    def cast(self, role: str) -> list[Object]:
        # The answer to a write that lets an object go has an older version, so `state` may not show it going.
        seen = (version for version in self.history.versions if version.at <= self.write.at)
        going = {objects.uid(v.object) for v in seen if v.deleted or objects.terminating(v.object)}
        found = self.history.cast(self.state, role)
        return [obj for obj in found if not (objects.terminating(obj) or objects.uid(obj) in going)]


def seconds(argument: str) -> float:
    try:
        duration = float(argument)
    except ValueError:
        duration = math.nan
    if not 0 < duration < math.inf:
        raise ValueError("SECONDS is a number above 0")
    return duration


@dataclass(frozen=True)
class Fault:
    """Subclasses override the events they act on. Each event runs while the write is held."""

    kind: ClassVar[str]
    usage: ClassVar[str] = ""  # what follows the kind in `--faults`
    when: ClassVar[Literal["before", "after", "list"]] = "before"
    exclusive: ClassVar[bool] = False  # it disturbs something that trials share

    reason: ClassVar[str] = ""  # of its refusal, where the status code does not say it

    step: int | None = field(default=None, kw_only=True)
    wanted: str = field(default="", kw_only=True)  # the steps that it goes to, if not all
    implied: bool = field(default=False, kw_only=True, compare=False)  # the user did not name it

    @classmethod
    def parse(cls, argument: str) -> Self:
        """From what follows `=`. ValueError says what is wrong with it."""
        if argument:
            raise ValueError("it takes no value")
        return cls()

    @property
    def argument(self) -> str:
        return ""

    def variants(self, clean: History) -> list[Self]:
        """The faults that it stands for, if it leaves its value to the job."""
        return [self]

    def fits(self, place: Place) -> bool:
        return True

    def strike(self, trial: "Trial") -> int | None:
        """Act at the step. A status code is sent in place of the real answer, and 0 drops the connection."""
        return None

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        """Why it had no effect, though it fired."""
        return None

    def again(self, seconds: float) -> int | None:
        """The status code for the same write when it is repeated this long after the strike."""
        return None

    def reorder(self, items: list[Object]) -> list[Object]:
        return items

    @property
    def spec(self) -> str:
        return f"{self.kind}={self.argument}" if self.argument else self.kind

    @property
    def label(self) -> str:
        """Its part of a trial's id."""
        return f"{self.kind}-{re.split(r'[^a-z0-9]', self.argument)[0]}".rstrip("-")


@dataclass(frozen=True)
class Lasting(Fault):
    """A fault that lasts for a time."""

    usage = "[=SECONDS]"
    default: ClassVar[float] = 3

    given: float = 0

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(seconds(argument) if argument else 0)

    @property
    def argument(self) -> str:
        return f"{self.given:g}" if self.given else ""

    @property
    def duration(self) -> float:
        return self.given or self.default


Chain = tuple[Fault, ...]  # the faults of one trial
