"""What can be done at a step, and how `--faults` spells it. Each file here adds the faults that it defines.

`A,B` makes trials for each; `A+B` puts both in one trial; `A@3` or `A@create:Pod` says at which steps.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from killpoint.base import discovery
from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.faults.base import Chain, Fault, Place
from killpoint.model import steps
from killpoint.model.job import split

__all__ = ["BUILT_IN", "DEFAULT", "KINDS", "Chain", "Fault", "Place", "parse"]

KINDS = {  # and users' own
    each.kind: each
    for each in discovery.definitions(__name__)
    if isinstance(each, type) and issubclass(each, Fault) and "kind" in vars(each)
}
BUILT_IN = tuple(KINDS)
DEFAULT = ("kill-before", "kill-after")


def parse(specs: Collection[str], *, basic: bool = False) -> list[Chain]:
    """With `basic`, `all` leaves out the faults that only a job's plain life can go on from."""
    basics = [f"{kind}={value}" for kind, each in KINDS.items() for value in each.basic]
    named = [one for spec in specs for one in (basics if spec == "all" else [spec])]
    chains = [tuple(map(_fault, split(spec, "+") or [spec])) for spec in named]
    if "all" in specs and not basic:
        rest = (f"{kind}={value}" for kind, each in KINDS.items() for value in each.in_all)
        chains += [(replace(_fault(spec), implied=True),) for spec in rest]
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
