"""What a run found: the content of report.json."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from killpoint.checks.base import Violation
from killpoint.errors import ExitStatus

Verdict = Literal["pass", "fail", "inconclusive", "skipped"]


class TrialFault(BaseModel):
    kind: str
    step: int | None
    spec: str
    write: str = ""  # what the step is


class TrialResult(BaseModel):
    id: str
    suite: str
    subject: str
    subject_version: str = ""
    job: str = ""
    scheduler: str
    scenario: str = ""
    faults: list[TrialFault] = []
    verdict: Verdict
    known: str | None = None
    reason: str = ""  # why it is inconclusive or skipped
    seconds: float = 0
    violations: list[Violation] = []
    examined: dict[str, int] = {}  # by check
    figures: dict[str, float] = {}
    notes: list[str] = []
    output: str = ""  # the end of the subject's, where the trial is inconclusive
    history: str = ""  # a path below the run's folder

    @property
    def outcome(self) -> str:
        return "known" if self.known else self.verdict


class Finding(BaseModel):
    """The trials that failed for one cause."""

    subject: str
    job: str
    checks: list[str]
    violation: Violation  # the first, as an example
    trials: list[str]
    out_of: int


class Environment(BaseModel):
    cluster: str
    components: dict[str, str] = {}
    killpoint: str = ""


class Shard(BaseModel):
    index: int  # from 1
    count: int


class Report(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    format: Literal[1] = Field(default=1, alias="schema")
    environment: Environment
    complete: bool = False  # false while the run goes on, and if it was cut short
    started: str = ""  # in UTC, as ISO 8601
    command: list[str] = []  # it reproduces the run, from the folder where that was started
    shard: Shard | None = None
    errors: list[str] = []  # why the run as a whole gives no full answer
    fixed: list[str] = []  # the user's known failures that were looked for and did not occur
    findings: list[Finding] = []
    trials: list[TrialResult] = []

    def status(self, *, strict: bool = False) -> ExitStatus:
        counts = Counter(trial.outcome for trial in self.trials)
        if counts["fail"]:
            return ExitStatus.FAILED
        skipped = counts["skipped"] == len(self.trials) or (strict and counts["skipped"])
        if counts["inconclusive"] or skipped or self.errors or not self.complete:
            return ExitStatus.NO_ANSWER
        return ExitStatus.OK


def findings(trials: Sequence[TrialResult]) -> list[Finding]:
    found: dict[tuple[str | None, ...], Finding] = {}
    # Of two checks that see one cause, the one that shows the harm leads.
    pairs = [(trial, violation) for trial in trials for violation in trial.violations]
    for trial, violation in sorted(pairs, key=lambda pair: pair[1].check == "owner-references"):
        key = (trial.subject, trial.job, violation.alias, violation.cause, violation.known)
        finding = found.setdefault(
            key,
            Finding(
                subject=trial.subject, job=trial.job, checks=[], violation=violation, trials=[], out_of=0
            ),
        )
        finding.checks = list(dict.fromkeys([*finding.checks, violation.check]))
        if trial.id not in finding.trials:
            finding.trials.append(trial.id)
    for finding in found.values():
        finding.out_of = sum(
            (t.subject, t.job) == (finding.subject, finding.job)
            and bool(set(t.examined) & set(finding.checks))
            for t in trials
        )
    return sorted(found.values(), key=lambda finding: finding.violation.known is not None)
