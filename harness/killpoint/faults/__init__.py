"""What can be done at a step, and how `--faults` spells it.

`A,B` makes trials for each; `A+B` puts both in one trial; `A@3` fixes the step.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from killpoint.documents import suggest
from killpoint.errors import UsageError
from killpoint.faults.base import Chain, Fault, Stage
from killpoint.faults.edits import Delete, Edit, FailPod, RemoveLabel
from killpoint.faults.kills import KillAfter, KillBefore, Restart, RestartScheduler
from killpoint.faults.replies import LostReply, Reject, Reorder
from killpoint.subject import split

__all__ = ["DEFAULT", "KINDS", "Chain", "Fault", "Stage", "parse"]

_CLASSES: tuple[type[Fault], ...] = (
    KillBefore,
    KillAfter,
    Reject,
    LostReply,
    Restart,
    RestartScheduler,
    Edit,
    RemoveLabel,
    Delete,
    FailPod,
    Reorder,
)
KINDS = {cls.kind: cls for cls in _CLASSES}
DEFAULT = ("kill-before", "kill-after")
_ALL = (*DEFAULT, "reject=403", "reject=500", "lost-reply")


def parse(specs: Iterable[str]) -> list[Chain]:
    expanded = [one for spec in specs for one in (_ALL if spec == "all" else [spec])]
    return list(dict.fromkeys(tuple(map(_fault, split(spec, "+") or [spec])) for spec in expanded))


def _fault(spec: str) -> Fault:
    # An @ inside a JSON value is followed by a closing brace.
    body, step = spec, None
    if match := re.fullmatch(r"(.*?)@([^}]*)", spec, re.DOTALL):
        body, step = match[1], match[2].strip()
        if not re.fullmatch(r"[1-9][0-9]{0,8}", step):
            raise UsageError(f"bad fault {spec!r}: after @ comes the number of a step, from 1")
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
    return replace(fault, step=int(step)) if step else fault
