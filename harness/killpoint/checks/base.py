"""What a check returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import BaseModel

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History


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
    explained: dict[str, str] = field(default_factory=dict)  # by doubt, the cause that would account for it
    beside_the_point: str = ""  # why the rule asks nothing of this trial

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

    def miss(self, alias: str, cause: str, summary: str, message: str) -> None:
        """For an object that is not there."""
        kind, _, name = alias.partition("/")
        self.fail({"kind": kind, "metadata": {"name": name}}, cause, summary, message, alias)

    def doubt(self, reason: str, unless: str = "") -> "Judgement":
        self.doubts.append(reason)
        self.explained[reason] = unless
        return self

    def moot(self, reason: str) -> "Judgement":
        """The rule does not apply. That is no pass: the verdict rests on the other checks, if any."""
        self.beside_the_point = reason
        return self


Check = Callable[[History], Judgement]
