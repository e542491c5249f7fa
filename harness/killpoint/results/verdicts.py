"""From a history to a verdict. When in doubt it is inconclusive, and says why."""

from collections.abc import Sequence

from killpoint import faults
from killpoint.checks import CHECKS
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.results import known
from killpoint.results.models import TrialFault, TrialResult, Verdict

_OUTPUT_LINES = 20


def judge(
    history: History,
    checks: Sequence[str],
    accepted: Sequence[known.Known],
    *,
    id: str,
    suite: str,
    named: Sequence[str] = (),
) -> TrialResult:
    job = history.job
    result = _result(job, "pass", id=id, suite=suite)
    result.scenario, result.seconds = history.scenario, round(history.seconds, 2)
    result.examined = dict.fromkeys(checks, 0)
    result.faults = [
        TrialFault(
            kind=f.kind, step=f.step, spec=f.spec, write=str(history.plan[f.step - 1]) if f.step else ""
        )
        for f in history.faults
    ]
    # A history with a gap or a dead collector in it would blame the subject for the cluster's faults.
    doubts = list(history.doubts)
    judgements = [] if doubts else [CHECKS[name](history) for name in checks]
    causes = {violation.cause for judgement in judgements for violation in judgement.violations}
    for judgement in (judgement for judgement in judgements if not judgement.beside_the_point):
        result.examined[judgement.check] = judgement.examined
        result.violations += judgement.violations
        result.figures |= judgement.figures
        result.notes += judgement.notes
        open_doubts = [d for d in judgement.doubts if judgement.explained.get(d) not in causes]
        doubts += [f"{judgement.check}: {doubt}" for doubt in open_doubts]
    moot = [judgement for judgement in judgements if judgement.beside_the_point]
    for judgement in moot:
        remark = f"{judgement.check}: {judgement.beside_the_point}"
        is_asked_for = judgement.check in (*job.checks, *named, suite) and not history.faults
        if is_asked_for or len(moot) == len(judgements):
            doubts.append(remark)
        else:
            result.examined.pop(judgement.check, None)
            result.notes.append(f"not judged by {remark}")
    doubts += [] if history.doubts else misfires(history)

    known.mark(accepted, history, result.violations)
    reasons = [violation.known for violation in result.violations]
    if not all(reasons) or (reasons and not doubts):
        result.verdict = "fail"
        result.known = "; ".join(dict.fromkeys(filter(None, reasons))) if all(reasons) else None
        result.notes += [known.DOUBT + doubt for doubt in doubts]
    elif doubts:
        result.verdict = "inconclusive"
        result.reason = "; ".join(doubts)
        result.output = "\n".join(history.output.splitlines()[-_OUTPUT_LINES:])
    return result


def is_moot(history: History, checks: Sequence[str]) -> bool:
    """Whether no check asks anything of a trial."""
    return not history.doubts and all(CHECKS[name](history).beside_the_point for name in checks)


def misfires(history: History) -> list[str]:
    """Why each fault that did nothing did nothing."""
    found = []
    for record in history.faults:
        if record.fired_at is None:
            step = history.plan[record.step - 1] if record.step else None
            missed = f"step {step.number} ({step}) did not come" if step else "no list had two items"
            found.append(f"{record.spec} never fired: {missed}")
        elif record.kind in faults.KINDS and (why := faults.KINDS[record.kind].in_vain(history, record)):
            found.append(f"{record.spec} changed nothing: {why}")
    return found


def skipped(job: Job, reason: str, *, id: str, suite: str) -> TrialResult:
    return _result(job, "skipped", id=id, suite=suite).model_copy(update={"reason": reason})


def _result(job: Job, verdict: Verdict, *, id: str, suite: str) -> TrialResult:
    return TrialResult(
        id=id,
        suite=suite,
        subject=job.subject,
        subject_version=job.version,
        job=job.name,
        scheduler=job.scheduler,
        verdict=verdict,
    )
