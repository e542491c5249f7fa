"""What is wrong while a job is at rest, and may yet be put right."""

from killpoint.checks import honest_outcome, owner_references, quota
from killpoint.checks.base import Judgement
from killpoint.model.history import History, State


def find(history: History, state: State, *, owners: bool) -> set[tuple[str, str]]:
    """Aliases and causes."""
    judgement = owner_references.judge(history, state) if owners else Judgement("", history)
    if history.job.is_operator:
        honest_outcome.judge_status(judgement, state)
    idle = []
    if history.schedulers or history.job.roles.placeholders:
        quota.judge_rest(judgement, state)
        idle = quota.idle_holders(history, state, or_about_to=True)
    found = {(violation.alias, violation.cause) for violation in judgement.violations}
    return found | {(history.alias(obj), quota.KEPT) for obj in idle}
