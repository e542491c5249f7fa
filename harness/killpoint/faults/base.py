"""What a fault is, and what it may do to a trial."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Protocol, Self, TypeVar

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.events import AnyEvent, Request
from killpoint.model.history import History, PlannedFault, State
from killpoint.model.job import Job, Roles
from killpoint.model.steps import Step

Item = TypeVar("Item")  # of a list, in whatever encoding

_ROLES = ("root", *Roles.model_fields)


class Stage(Protocol):
    """A trial, as a user's own fault sees it. A role is `root` or one of the job's."""

    def kill(self, *, restart: bool = False) -> None: ...

    def restart_scheduler(self, name: str) -> None: ...

    def edit(self, role: str, patch: Object) -> None: ...

    def remove_label(self, key: str) -> None: ...

    def delete(self, role: str) -> None: ...

    def fail(self, role: str) -> None: ...


class FollowUp(NamedTuple):
    """What a fault has left to do once the subject has reacted to it."""

    attempt: Callable[[], bool]  # true once it is done
    abandon: Callable[[], None] | None = None  # with this, the phase waits for it, and calls this in the end


class Controls(Stage, Protocol):
    """A trial, as a built-in fault sees it. trial/controls.py says what each method does."""

    @property
    def history(self) -> History: ...

    def record(self, event: AnyEvent) -> None: ...

    def later(self, follow_up: FollowUp) -> None: ...

    def terminate(self) -> None: ...

    def fail_reads(self, seconds: float) -> None: ...

    def hold_watches(self, resource: str, seconds: float, *, drop: bool) -> int: ...

    def expire_watches(self) -> int: ...

    def cut_off(self, seconds: float) -> None: ...

    def rewind(self, revision: int) -> None: ...

    def catch_up(self) -> None: ...

    def is_at_rest(self) -> bool: ...

    def await_watches(self) -> None: ...

    def tidy(self) -> None: ...

    def targets(self, role: str) -> list[Object]: ...

    def current(self, obj: Object) -> Object | None: ...

    def patch(self, obj: Object, patch: Object) -> bool: ...

    def remove(self, obj: Object, *, planned: bool = False) -> None: ...

    def discard(self, obj: Object) -> None: ...

    def submit_again(self, root: Object) -> Object: ...

    def ask_for_whole_queue(self, scheduler: str, name: str, spec: Object) -> Object: ...

    def wait_for(self, condition: Callable[[], object], complaint: str) -> None: ...


@dataclass(frozen=True)
class Place:
    """A step, as an earlier trial took it."""

    history: History
    write: Request
    step: Step
    steps: Sequence[Step]  # all of that trial's, with which of them vary, where that is known

    @cached_property
    def state(self) -> State:
        """What the cluster held of the job just before."""
        return {
            uid: obj for uid, obj in self.history.before(self.write).items() if uid in self.history.lives()
        }

    def with_role(self, role: str) -> list[Object]:
        # The answer to a write that lets an object go has an older version, so `state` may not show it going.
        seen = (version for version in self.history.versions if version.at <= self.write.at)
        going = {objects.uid(v.object) for v in seen if v.deleted or objects.terminating(v.object)}
        found = self.history.with_role(self.state, role)
        return [obj for obj in found if not (objects.terminating(obj) or objects.uid(obj) in going)]


def role_named(name: str) -> str:
    if name not in _ROLES:
        raise ValueError(f"ROLE is one of {', '.join(_ROLES)}")
    return name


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
    """A subclass that sets `kind` is a fault. Its docstring is its entry in the manual."""

    kind: ClassVar[str]
    usage: ClassVar[str] = ""  # what follows the kind in `--faults`
    when: ClassVar[Literal["before", "after", "list"]] = "before"  # the write is stored, or at every list
    in_all: ClassVar[tuple[str, ...]] = ("",)  # the values with which `--faults all` has it
    basic: ClassVar[tuple[str, ...]] = ()  # further values for `all`, from which any scenario can go on
    exclusive: ClassVar[bool] = False  # it disturbs something that trials share
    changes_job: ClassVar[bool] = False  # it acts on the job's objects, and not on the subject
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

    @property
    def needs_control(self) -> bool:
        """Whether a trial that also has a crash is compared with one that has only this."""
        return False

    def lacks(self, job: Job) -> str | None:
        """What a job would need for this fault, and does not have."""
        return None

    def variants(self, clean: History) -> list[Self]:
        """The faults that it stands for, if it leaves its value to the job."""
        return [self]

    def fits(self, place: Place) -> bool:
        return True

    def inject(self, trial: Controls) -> int | None:
        """Act while the write is held. A status code replaces the answer, and 0 drops the connection."""
        return None

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        """Why it had none, though it fired."""
        return None

    def again(self, seconds: float) -> int | None:
        """The status code for the same write when it is repeated this long after the fault."""
        return None

    def reorder(self, items: list[Item]) -> list[Item]:
        return items

    @property
    def spec(self) -> str:
        return f"{self.kind}={self.argument}" if self.argument else self.kind

    @property
    def planned(self) -> PlannedFault:
        return PlannedFault(kind=self.kind, spec=self.spec, step=self.step)

    @property
    def label(self) -> str:
        """Its part of a trial's id."""
        return f"{self.kind}-{re.split(r'[^a-z0-9]', self.argument)[0]}".rstrip("-")


Chain = tuple[Fault, ...]  # the faults of one trial
