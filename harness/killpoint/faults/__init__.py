"""What can be done at a step, and how `--faults` spells it.

`A,B` makes trials for each; `A+B` puts both in one trial; `A@3` or `A@create:Pod` says at which steps.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.faults.base import Chain, Fault, Place, Stage
from killpoint.faults.edits import Delete, Edit, FailPod, RemoveLabel
from killpoint.faults.kills import KillAfter, KillBefore, Restart, RestartScheduler, Sigterm
from killpoint.faults.network import DropWatch, ExpireWatch, FailRead, HoldWatch, Outage
from killpoint.faults.replies import AlreadyExists, Conflict, LostReply, Reject, Reorder, Throttle
from killpoint.faults.rivals import AddFinalizer, Evict, Recreate
from killpoint.model import steps
from killpoint.model.job import split

__all__ = [
    "DEFAULT",
    "KINDS",
    "Chain",
    "Edit",
    "Evict",
    "Fault",
    "Place",
    "Reject",
    "RemoveLabel",
    "Stage",
    "parse",
]

_CLASSES: tuple[type[Fault], ...] = (
    *(KillBefore, KillAfter, Restart, Sigterm, RestartScheduler),
    *(Reject, LostReply, Conflict, AlreadyExists, Throttle, Reorder),
    *(FailRead, HoldWatch, DropWatch, ExpireWatch, Outage),
    *(Edit, RemoveLabel, Delete, FailPod, Recreate, Evict, AddFinalizer),
)
KINDS = {cls.kind: cls for cls in _CLASSES}
DEFAULT = ("kill-before", "kill-after")
_BASIC = (*DEFAULT, "reject=403", "reject=500", "lost-reply")
_FURTHER = (
    *("sigterm", "conflict", "already-exists", "throttle", "reject=503:2"),
    *("fail-read", "hold-watch", "drop-watch", "expire-watch", "outage"),
    *("delete=root", "recreate", "remove-label", "add-finalizer", "evict", "restart-scheduler"),
)


def parse(specs: Collection[str], *, basic: bool = False) -> list[Chain]:
    """With `basic`, `all` leaves out the faults that only a job's plain life can go on from."""
    named = [one for spec in specs for one in (_BASIC if spec == "all" else [spec])]
    chains = [tuple(map(_fault, split(spec, "+") or [spec])) for spec in named]
    if "all" in specs and not basic:
        chains += [(replace(_fault(spec), implied=True),) for spec in _FURTHER]
    return list(dict.fromkeys(chains))


def _fault(spec: str) -> Fault:
    # An @ inside a JSON value is followed by a closing brace.
    body, step = spec, None
    if match := re.fullmatch(r"(.*?)@([^}]*)", spec, re.DOTALL):
        body, step = match[1], match[2].strip()
        if not (re.fullmatch(r"[1-9][0-9]{0,8}", step) or steps.WANTED.fullmatch(step)):
            raise UsageError(
                f"bad fault {spec!r}: after @ comes the number of a step, or a write such as create:Pod"
            )
    kind, _, argument = (part.strip() for part in body.partition("="))
    if kind == "all":
        raise UsageError(f"bad fault {spec!r}: `all` stands for several faults, so it takes no +, = or @")
    if kind not in KINDS:
        raise UsageError(f"unknown fault {kind!r}. {suggest(kind, [*KINDS, 'all'])}")
    try:
        fault = KINDS[kind].parse(argument)
        if step and fault.when == "list":
            raise ValueError("it has no step")
    except ValueError as error:
        raise UsageError(f"bad fault {spec!r}: {error}. Write {kind}{KINDS[kind].usage}.") from error
    if step and not step.isdigit():
        return replace(fault, wanted=step)
    return replace(fault, step=int(step)) if step else fault
