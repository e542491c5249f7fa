"""Checks and faults of the user's own."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from killpoint import checks, faults
from killpoint.base import redact
from killpoint.checks.base import Judgement
from killpoint.faults.base import Fault, Place, Stage
from killpoint.faults.edits import role_named
from killpoint.kube import objects
from killpoint.model.history import END, SETTLED, History
from killpoint.model.withholding import keep_whole_objects, whole

Object = dict[str, Any]


@dataclass(frozen=True)
class Record:
    """What a trial left for a check to judge. Objects are plain dicts, as the API server has them."""

    objects: list[Object]  # each of the job's objects, as it was last seen
    settled: list[Object]  # those that existed once the subject had started the job
    remaining: list[Object]  # those that existed at the end of the trial
    versions: list[Object]  # every version of them all, in the order seen
    exits: list[int]  # the subject's exit statuses; minus the signal where it was killed
    faults: list[str]  # as `--faults` spells them; none in the clean trial


class Inconclusive(Exception):
    """A check raises this when its premise is unmet."""


_Rule = TypeVar("_Rule", bound=Callable[[Record], Iterable[tuple[Object, str]]])
_Strike = TypeVar("_Strike", bound=Callable[[Stage], int | None])
# A user's own check or fault replaces one that was built in later, so that an upgrade breaks no test.
_BUILT_IN = {"owner-references", "garbage-collection", "placeholders", "recovery-order", "flavor-persistence"}
_BUILT_IN |= {"progress", "all", "kill-before", "kill-after", "reject", "lost-reply", "restart", "reorder"}
_BUILT_IN |= {"restart-scheduler", "edit", "remove-label", "delete", "fail-pod"}


def _vet(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9-]*", name)):
        raise ValueError(f"{name!r} is no name for a check or a fault: use small letters, digits and hyphens")
    if name in _BUILT_IN:
        raise ValueError(f"killpoint has a check or a fault named {name!r} already")


def _state_at(history: History, mark: str) -> list[Object]:
    action = history.mark(mark)
    return list(map(whole, history.state(action.seen).values())) if action else []


def check(name: str) -> Callable[[_Rule], _Rule]:
    """Register a check. It yields each object that breaks its rule, with the rest of a sentence about it."""
    _vet(name)
    keep_whole_objects()

    def register(rule: _Rule) -> _Rule:
        def judge(history: History) -> Judgement:
            lives = history.lives()
            judgement = Judgement(name, history, examined=len(lives))
            record = Record(
                objects=[whole(life[-1].object) for life in lives.values()],
                settled=_state_at(history, SETTLED),
                remaining=_state_at(history, END),
                versions=[whole(v.object) for v in history.versions if objects.uid(v.object) in lives],
                exits=[exit.code for exit in history.exits],
                faults=[fault.spec for fault in history.faults],
            )
            try:
                for obj, summary in rule(record):
                    summary = redact.text(summary)
                    judgement.fail(obj, name, summary, f"{objects.label(obj)} {summary}.")
            except Inconclusive as reason:
                judgement.doubt(redact.text(str(reason)))
            return judgement

        checks.CHECKS[name] = judge
        return rule

    return register


def fault(
    name: str, *, when: Literal["before", "after"] = "before", needs: str | None = None
) -> Callable[[_Strike], _Strike]:
    """Register a fault, done `when` the write is stored, at the steps where the role that it `needs` exists.

    If it returns an HTTP error status, the subject gets that in place of the answer.
    """
    _vet(name)
    if when not in ("before", "after"):
        raise ValueError("`when` is 'before' or 'after'")
    role = needs and role_named(needs)

    def register(strike: _Strike) -> _Strike:
        def fits(_: Fault, place: Place) -> bool:
            return not role or bool(place.cast(role))

        members: Mapping[str, object] = {
            "kind": name,
            "when": when,
            "fits": fits,
            "strike": staticmethod(strike),
        }
        faults.KINDS[name] = type(name, (Fault,), dict(members))
        return strike

    return register
