"""What a check is, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel, Field

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History, State
from killpoint.model.job import Job

# Causes that only say how the end state differs from the clean run's. What went wrong first explains them.
MISSING = ("never-made", "left-gated", "false-success")
DIFFERING = ("never-removed", "extra-object", "other-contents", "other-status")


class Violation(BaseModel):
    """One object that breaks a rule, in one trial."""

    check: str
    kind: str
    name: str
    alias: str = Field(description="The object, whatever its name in this trial.")
    cause: str
    summary: str = Field(description="Completes a sentence that begins with the object.")
    message: str
    error: str = Field(default="", description="The subject's own last error, if it failed or got stuck.")
    follows: str = Field(default="", description="The cause and alias of a violation that explains it.")
    known: str | None = Field(default=None, description="Why it is accepted.")


class Cause(NamedTuple):
    summary: str  # a finding's headline, after the object
    meaning: str  # for the manual
    explains: tuple[str, ...] = ()  # the causes that it accounts for, in the same trial


class Moment(NamedTuple):
    """A phase as it stands, while it goes on or at its mark."""

    phase: str
    state: State
    at: float
    is_alive: bool = True  # whether the subject can still put something right


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    rule: str
    premise: str
    causes: Mapping[str, Cause]
    judge: Callable[["Judgement"], object]
    # Reports what is wrong so far and may yet be put right. A trial waits for that before it ends a phase.
    outstanding: Callable[["Judgement", Moment], object] | None = None
    needs: tuple[str, ...] = ("program",)  # as `Job.has` takes them
    needs_in_words: str = ""  # for a user who asks for it in vain
    scenario: str = ""  # its own, where a job's plain life does not put it to the test
    where: str = "everywhere"  # the steps that are swept in that scenario
    also_judges: Callable[[Job], bool] = lambda job: False  # the plain life of such a job, whatever it needs
    compares: bool = False  # with the clean runs, so a finding may only mean that they vary
    order: int = 100  # in reports and in the manual

    def __call__(self, history: History) -> "Judgement":
        self.judge(judgement := Judgement(self, history))
        return judgement

    def judges_life(self, job: Job) -> bool:
        return self.also_judges(job) or (not self.scenario and job.has(self.needs))

    def applies(self, job: Job) -> bool:
        return self.also_judges(job) or job.has(self.needs)


@dataclass
class Judgement:
    check: Check
    history: History
    examined: int = 0
    violations: list[Violation] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # each with the cause that would account for it
    notes: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    not_applicable: str = ""  # why the rule asks nothing of this trial

    def fail(
        self, obj: Object | str, cause: str, message: str, *, summary: str = "", alias: str = ""
    ) -> None:
        """An object that is not there is given by its alias."""
        if isinstance(obj, str):
            (kind, _, name), alias = obj.partition("/"), obj
        else:
            kind, name, alias = obj["kind"], objects.name(obj), alias or self.history.alias(obj)
        violation = Violation(
            check=self.check.name,
            kind=kind,
            name=name,
            alias=alias,
            cause=cause,
            summary=summary or self.check.causes[cause].summary,
            message=message,
        )
        self.violations.append(violation)

    def inconclusive(self, reason: str, *, unless: str = "") -> None:
        """The premise is unmet, or there is no full answer."""
        self.problems[reason] = unless

    def skip(self, reason: str) -> None:
        """The rule does not apply. That is no pass: the verdict rests on the other checks, if any."""
        self.not_applicable = reason
