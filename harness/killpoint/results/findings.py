"""From violations to findings: one for each cause, led by the first thing that went wrong."""

import re
from collections.abc import Sequence

from killpoint.checks import CHECKS
from killpoint.checks.base import DIFFERING, MISSING, Violation
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.results.models import Finding, TrialResult

_SYMPTOMS = (*MISSING, *DIFFERING)
_Key = tuple[str | None, ...]


def title(violation: Violation) -> str:
    return f"{naming.shown(violation.alias)} {violation.summary}"


def reference(violation: Violation) -> str:
    """As `follows` names it."""
    return f"{violation.cause} {violation.alias}"


def _explained(violation: Violation) -> tuple[str, ...]:
    cause = CHECKS[violation.check].causes.get(violation.cause)
    return cause.explains if cause else ()


def _has_given_up(history: History, violation: Violation) -> bool:
    """An operator that takes its job for failed makes nothing more for it."""
    return history.job.is_operator and violation.cause == "false-failure"


def link(history: History, violations: Sequence[Violation]) -> None:
    """Say which of a trial's violations follow from another. What the clean run has too follows from none."""
    lasting = history.baseline.unmended if history.baseline else []

    def explains(lead: Violation, other: Violation) -> bool:
        is_same_object = naming.base(lead.alias) == naming.base(other.alias)
        if is_same_object and (lead.cause in _SYMPTOMS) != (other.cause in _SYMPTOMS):
            return other.cause in _SYMPTOMS
        if _has_given_up(history, lead) and other.cause == "never-made":
            return (lead.alias, lead.cause) not in lasting
        return other.cause in _explained(lead) and (other.alias, other.cause) not in lasting

    def rank(violation: Violation) -> tuple[bool, int]:
        has_own_cause = any(v.cause not in _SYMPTOMS and v.alias == violation.alias for v in violations)
        is_left_undone = any(_has_given_up(history, v) and explains(v, violation) for v in violations)
        is_effect = violation.cause in _SYMPTOMS and (has_own_cause or is_left_undone)
        return is_effect, -len(_explained(violation))

    leads: list[Violation] = []
    for violation in sorted(violations, key=rank):
        lead = next((lead for lead in leads if explains(lead, violation)), None)
        if lead and reference(lead) != reference(violation):
            violation.follows = reference(lead)
        else:
            leads.append(violation)


def _lead(trial: TrialResult, violation: Violation) -> Violation:
    """A new violation is not filed under an accepted one."""
    alike = (v for v in trial.violations if bool(v.known) == bool(violation.known))
    return next((v for v in alike if reference(v) == violation.follows), violation)


def _key(trial: TrialResult, lead: Violation) -> _Key:
    # The command itself is all that such a violation names, so its error tells two causes apart.
    error = re.sub(r"[\w.]*[\d-][\w.-]*", "", lead.error) if lead.cause == "rerun-failed" else ""
    return trial.subject, trial.job, lead.alias, lead.cause, lead.known, error


def group(trials: Sequence[TrialResult]) -> list[Finding]:
    found = [(trial, _lead(trial, v), v) for trial in trials for v in trial.violations]
    # A subject that stops short lacks less, the later the fault. Such trials join the one that lacks most.
    # In another scenario the subject takes another path, so there the same symptom has a cause of its own.
    joins = {
        (trial.scenario, _key(trial, v)): _key(trial, lead)
        for trial, lead, v in found
        if v is not lead and v.cause in _SYMPTOMS and lead.cause in _SYMPTOMS
    }

    def final(trial: TrialResult, lead: Violation) -> _Key:
        passed = [key := _key(trial, lead)]
        while (key := joins.get((trial.scenario, key), key)) not in passed:
            passed.append(key)
        return min(passed[passed.index(key) :], key=str)

    # Of two checks that see one cause, the one that shows the harm leads, in its shortest chain.
    found.sort(
        key=lambda each: (
            each[1] is not each[2] or final(*each[:2]) != _key(*each[:2]),
            each[2].check == "owner-references",
            len(each[0].faults) > 1,
        )
    )
    findings: dict[_Key, Finding] = {}
    for trial, lead, violation in found:
        new = Finding(subject=trial.subject, job=trial.job, checks=[], violation=lead, trials=[], out_of=0)
        finding = findings.setdefault(final(trial, lead), new)
        finding.checks = list(dict.fromkeys([*finding.checks, violation.check]))
        if trial.id not in finding.trials:
            finding.trials.append(trial.id)
        if reference(violation) != reference(finding.violation) and title(violation) not in finding.effects:
            finding.effects.append(title(violation))
    for finding in findings.values():
        finding.out_of = sum(
            (t.subject, t.job) == (finding.subject, finding.job)
            and bool(set(t.examined) & set(finding.checks))
            for t in trials
        )
    return sorted(findings.values(), key=lambda finding: finding.violation.known is not None)
