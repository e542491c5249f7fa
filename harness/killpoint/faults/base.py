"""What a fault is, and what it may do to a trial."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self

from killpoint.history import History, State
from killpoint.objects import Object


class Stage(Protocol):
    """A trial, as a fault sees it. A role is `root` or one of the job's."""

    def kill(self, *, restart: bool = False) -> None: ...

    def restart_scheduler(self, name: str) -> None: ...

    def edit(self, role: str, patch: Object) -> None: ...

    def delete(self, role: str) -> None: ...

    def fail(self, role: str) -> None: ...


@dataclass(frozen=True)
class Fault:
    """Subclasses override the events they act on. Each event runs while the write is held."""

    kind: ClassVar[str]
    usage: ClassVar[str] = ""  # what follows the kind in `--faults`
    when: ClassVar[Literal["before", "after", "list"]] = "before"
    exclusive: ClassVar[bool] = False  # it disturbs something that trials share

    step: int | None = field(default=None, kw_only=True)

    @classmethod
    def parse(cls, argument: str) -> Self:
        """From what follows `=`. ValueError says what is wrong with it."""
        if argument:
            raise ValueError("it takes no value")
        return cls()

    @property
    def argument(self) -> str:
        return ""

    def fits(self, clean: History, state: Callable[[], State]) -> bool:
        """Whether it can be done at a step of the clean run, before which the cluster held `state`."""
        return True

    def strike(self, stage: Stage) -> int | None:
        """Act at the step. A status code is sent to the subject in place of the real answer."""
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


Chain = tuple[Fault, ...]  # the faults of one trial
