"""From a history to a verdict. When unsure it is inconclusive, and says why."""

from collections.abc import Sequence

from killpoint import faults
from killpoint.checks import CHECKS
from killpoint.checks.base import DIFFERING, MISSING, Judgement
from killpoint.model import last_words
from killpoint.model.events import Remark
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.results import findings, known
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
    result = _result(history.job, "pass", id=id, suite=suite)
    result.scenario, result.seconds = history.scenario, round(history.seconds, 2)
    result.examined = dict.fromkeys(checks, 0)
    result.remarks = [remark.text for remark in history.of(Remark)]
    if history.shares:
        result.notes.append(f"it shares the history of {history.shares}, which leaves the same cluster")
    result.faults = [
        TrialFault(**dict(fault), write=str(history.plan[fault.step - 1]) if fault.step else "")
        for fault in history.faults
    ]
    # A history with a gap or a dead collector in it would blame the subject for the cluster's faults.
    if not (problems := history.problems):
        asked_for = () if history.faults else (*history.job.checks, *named, suite)
        problems = _gather(result, [CHECKS[name](history) for name in checks], asked_for) + misfires(history)

    for violation in result.violations:
        violation.error = last_words.find(history, is_stuck=violation.cause in (*MISSING, *DIFFERING))
        if refusal := last_words.forbidden(history):
            violation.message += f" The API server answered it with 403: {refusal}"
    findings.link(history, result.violations)
    known.mark(accepted, history, result.violations)
    reasons = [violation.known for violation in result.violations]
    if not all(reasons) or (reasons and not problems):
        result.verdict = "fail"
        result.known = "; ".join(dict.fromkeys(filter(None, reasons))) if all(reasons) else None
        result.notes += [known.NO_ANSWER + problem for problem in problems]
    elif problems:
        result.verdict = "inconclusive"
        result.reason = "; ".join(problems)
        result.output = "\n".join(history.output.splitlines()[-_OUTPUT_LINES:])
    return result


def _gather(result: TrialResult, judgements: Sequence[Judgement], asked_for: Sequence[str]) -> list[str]:
    """Put what the checks found into the result, and return their problems."""
    applicable = [judgement for judgement in judgements if not judgement.not_applicable]
    causes = {violation.cause for judgement in applicable for violation in judgement.violations}
    problems = []
    for judgement in judgements:
        name = judgement.check.name
        if not judgement.not_applicable:
            result.examined[name] = judgement.examined
            result.violations += judgement.violations
            result.figures |= judgement.figures
            result.notes += judgement.notes
            problems += [
                f"{name}: {problem}" for problem, cause in judgement.problems.items() if cause not in causes
            ]
        elif name in asked_for or not applicable:
            problems.append(f"{name}: {judgement.not_applicable}")
        else:
            del result.examined[name]
            result.notes.append(f"not judged by {name}: {judgement.not_applicable}")
    return problems


def none_applies(history: History, checks: Sequence[str]) -> bool:
    return not history.problems and all(CHECKS[name](history).not_applicable for name in checks)


def misfires(history: History) -> list[str]:
    """Why each fault that did nothing did nothing."""
    found = []
    for index, fault in enumerate(history.faults):
        if index not in history.fired():
            step = history.plan[fault.step - 1] if fault.step else None
            missed = f"step {step.number} ({step}) did not come" if step else "no list had two items"
            found.append(f"{fault.spec} never fired: {missed}")
        elif fault.kind in faults.KINDS and (why := faults.KINDS[fault.kind].no_effect(history, fault)):
            found.append(f"{fault.spec} changed nothing: {why}")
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
