"""A trial with a crash beside an edit or a loss is compared with its controls, which have no crash."""

from dataclasses import replace

from killpoint.faults import Chain
from killpoint.faults.edits import Edit, RemoveLabel
from killpoint.faults.kills import KillBefore
from killpoint.model.history import History


def chains(chain: Chain, blank: History) -> list[Chain]:
    """The faults that change the job, alone. For edits, also the same before the subject has begun."""
    own = tuple(fault for fault in chain if fault.changes_job)
    is_behind = any(fault.step and blank.plan[fault.step - 1].behind for fault in own)
    if own == chain or is_behind or not any(fault.needs_control for fault in own):
        return []
    if not blank.job.has(["returns"]):  # nothing is asked of a client that stays dead
        return []
    if not all(isinstance(fault, Edit | RemoveLabel) and fault.role == "root" for fault in own):
        return [own]
    from_start = (*(replace(fault, step=1) for fault in own), KillBefore(step=1))
    return [own, from_start] if blank.job.is_operator else [own]
