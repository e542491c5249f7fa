"""From a history to a verdict. When in doubt it is inconclusive, and says why."""

from collections.abc import Sequence

from killpoint import known, objects
from killpoint.checks import CHECKS
from killpoint.history import History
from killpoint.results import TrialFault, TrialResult

_OUTPUT_LINES = 20


def judge(
    history: History, checks: Sequence[str], accepted: Sequence[known.Known], *, id: str, suite: str
) -> TrialResult:
    job = history.job
    result = TrialResult(
        id=id,
        suite=suite,
        subject=job.subject,
        subject_version=job.version,
        job=job.name,
        scheduler=job.scheduler,
        scenario=history.scenario,
        faults=[
            TrialFault(
                kind=f.kind, step=f.step, spec=f.spec, write=str(history.plan[f.step - 1]) if f.step else ""
            )
            for f in history.faults
        ],
        verdict="pass",
        seconds=round(history.seconds, 2),
        examined=dict.fromkeys(checks, 0),
    )
    # A history with a gap or a dead collector in it would blame the subject for the cluster's faults.
    doubts = list(history.doubts)
    for judgement in (CHECKS[name](history) for name in checks) if not doubts else ():
        result.examined[judgement.check] = judgement.examined
        result.violations += judgement.violations
        result.figures |= judgement.figures
        result.notes += judgement.notes
        doubts += [f"{judgement.check}: {doubt}" for doubt in judgement.doubts]
    for record, fault in zip(history.faults, result.faults, strict=True):
        if record.fired_at is None and not history.doubts:
            missed = (
                f"step {fault.step} ({fault.write}) did not come" if fault.step else "no list had two items"
            )
            doubts.append(f"{fault.spec} never fired: {missed}")
        elif record.kind == "remove-label" and not history.doubts:
            key = record.spec.partition("=")[2]
            roots = [v.object for v in history.versions if history.plays(v.object, "root")]
            if not any(key in objects.labels(root) for root in roots):
                doubts.append(f"{record.spec} changed nothing: the root never had that label")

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
