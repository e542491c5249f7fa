"""What a check returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import BaseModel

from killpoint import objects
from killpoint.history import History
from killpoint.objects import Object


class Violation(BaseModel):
    check: str
    kind: str
    name: str
    alias: str  # the object, whatever its name in this trial
    cause: str  # with the alias, what makes two violations one finding
    summary: str  # completes a sentence that begins with the object
    message: str
    known: str | None = None  # why it is accepted


@dataclass
class Judgement:
    check: str
    history: History
    examined: int = 0
    violations: list[Violation] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # an unmet premise, or no full answer
    notes: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)

    def fail(self, obj: Object, cause: str, summary: str, message: str, alias: str = "") -> None:
        self.violations.append(
            Violation(
                check=self.check,
                kind=obj["kind"],
                name=objects.name(obj),
                alias=alias or self.history.alias(obj),
                cause=cause,
                summary=summary,
                message=message,
            )
        )

    def doubt(self, reason: str) -> "Judgement":
        self.doubts.append(reason)
        return self


Check = Callable[[History], Judgement]
