"""The content of compatibility.json."""

from typing import Literal

from pydantic import BaseModel, Field

from killpoint.report import text
from killpoint.results.models import Environment, Shard

State = Literal["pass", "fail", "known failure", "partial", "not run"]
Presence = Literal["fail", "known failure", "absent", "not looked for"]
Axis = Literal["subject", "scheduler", "kubernetes"]

EVIDENCE = "evidence"
LEGEND: dict[State, str] = {
    "pass": "every trial ran and passed",
    "fail": "a check failed",
    "known failure": "every trial ran, and all that failed is accepted",
    "partial": "nothing new failed, but there is no full answer",
    "not run": "no trial ran",
}


class Source(BaseModel):
    """A run that was merged."""

    number: int
    folder: str  # of its evidence, below the report's own
    subjects: str
    environment: Environment
    started: str
    command: list[str]
    shard: Shard | None
    trials: dict[str, int]  # by outcome
    gaps: list[str]  # why it gives no full answer
    fixed: list[str]


class Cause(BaseModel):
    """A finding, as it is in one cell."""

    job: str
    checks: list[str]
    alias: str
    cause: str
    title: str
    message: str
    known: str | None
    trials: int
    out_of: int
    evidence: str
    replay: str


class Cell(BaseModel):
    state: State
    trials: dict[str, int] = {}  # by outcome
    reasons: list[str] = []  # for what was skipped, inconclusive or missing
    findings: list[Cause] = []
    runs: list[int] = []
    evidence: str = ""


class Setup(BaseModel):
    """What a row is about. A version is empty if it is not known; the default scheduler has none."""

    subject: str
    subject_version: str
    scheduler: str
    scheduler_version: str
    kubernetes: str
    cluster: str

    def columns(self) -> list[str]:
        return [
            f"{self.subject} {self.subject_version}".strip(),
            f"{self.scheduler} {self.scheduler_version}".strip(),
            self.kubernetes or "unknown",
            self.cluster,
        ]

    def __str__(self) -> str:
        return "{}, {} scheduler, Kubernetes {} ({})".format(*self.columns())


class Row(Setup):
    cells: dict[str, Cell]  # by suite

    def runs(self) -> list[int]:
        return sorted({number for cell in self.cells.values() for number in cell.runs})

    def reasons(self) -> list[str]:
        pairs = [(suite, reason) for suite, cell in self.cells.items() for reason in cell.reasons]
        groups = text.grouped(pairs, lambda pair: pair[1])
        return [f"{', '.join(suite for suite, _ in group)}: {reason}" for reason, group in groups.items()]


class Difference(BaseModel):
    change: Literal["new", "gone", "not compared", "in both"]
    suite: str
    before: Presence
    after: Presence
    finding: Cause  # from the later version, if that has it


class Comparison(BaseModel):
    """Two rows that differ in one version."""

    axis: Axis
    title: str
    before: Setup
    after: Setup
    states: dict[str, tuple[State, State]]  # by suite, where they differ
    findings: list[Difference]

    def summary(self) -> str:
        changes = text.grouped(self.findings, lambda difference: difference.change)
        found = ", ".join(f"{len(group)} {change}" for change, group in changes.items())
        states = [f"{suite}: {before} → {after}" for suite, (before, after) in self.states.items()]
        return "; ".join([f"findings: {found}" if found else "no findings in either", *states])


class Compatibility(BaseModel):
    format: Literal[1] = Field(default=1, serialization_alias="schema")
    suites: list[str]
    rows: list[Row]
    comparisons: list[Comparison]
    runs: list[Source]

    def gaps(self) -> list[str]:
        pairs = [(str(run.number), gap) for run in self.runs for gap in run.gaps]
        groups = text.grouped(pairs, lambda pair: pair[1])
        return [f"run {', '.join(number for number, _ in group)}: {gap}" for gap, group in groups.items()]
