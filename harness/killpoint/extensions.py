"""Checks and faults of the user's own."""

import re
import runpy
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from killpoint import checks, faults
from killpoint.base import redact
from killpoint.base.errors import UsageError
from killpoint.checks.base import Check, Judgement
from killpoint.faults.base import Fault, Place, Stage, role_named
from killpoint.kube import objects
from killpoint.model.events import END, SETTLED
from killpoint.model.history import History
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
_Inject = TypeVar("_Inject", bound=Callable[[Stage], int | None])


def load(files: Iterable[Path]) -> None:
    """Run Python files that register checks and faults."""
    for file in files:
        try:
            runpy.run_path(str(file), run_name=file.stem)
        except Exception as error:
            raise UsageError(f"--load {file}: {type(error).__name__}: {error}") from error


def _validate(name: str, what: str, taken: Collection[str]) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9-]*", name)):
        raise ValueError(f"{name!r} is no name for a check or a fault: use small letters, digits and hyphens")
    if name in taken:
        raise ValueError(f"killpoint has a {what} named {name!r} already. Give yours another name")


def _record(history: History) -> Record:
    def state_at(name: str) -> list[Object]:
        return [whole(obj) for mark in history.marks(name)[-1:] for obj in history.state(mark.seen).values()]

    lives = history.lives()
    return Record(
        objects=[whole(life[-1].object) for life in lives.values()],
        settled=state_at(SETTLED),
        remaining=state_at(END),
        versions=[whole(v.object) for v in history.versions if objects.uid(v.object) in lives],
        exits=[exit.code for exit in history.exits],
        faults=[fault.spec for fault in history.faults],
    )


def check(name: str) -> Callable[[_Rule], _Rule]:
    """Register a check. It yields each object that breaks its rule, with the rest of a sentence about it."""
    _validate(name, "check", checks.BUILT_IN)
    keep_whole_objects()

    def register(rule: _Rule) -> _Rule:
        def judge(judgement: Judgement) -> None:
            judgement.examined = len(judgement.history.lives())
            try:
                for obj, summary in rule(_record(judgement.history)):
                    summary = redact.text(summary)
                    judgement.fail(obj, name, f"{objects.label(obj)} {summary}.", summary=summary or "fails")
            except Inconclusive as reason:
                judgement.inconclusive(redact.text(str(reason)))
            except Exception as error:
                judgement.inconclusive(redact.text(f"the check crashed: {error!r}"))

        checks.CHECKS[name] = Check(
            name=name, rule=rule.__doc__ or "", premise="", causes={}, judge=judge, needs=()
        )
        return rule

    return register


def fault(
    name: str, *, when: Literal["before", "after"] = "before", needs: str | None = None
) -> Callable[[_Inject], _Inject]:
    """Register a fault, done `when` the write is stored, at the steps where the role that it `needs` exists.

    If it returns an HTTP error status, the subject gets that in place of the answer.
    """
    _validate(name, "fault", (*faults.BUILT_IN, "all"))
    if when not in ("before", "after"):
        raise ValueError("`when` is 'before' or 'after'")
    role = needs and role_named(needs)

    def register(inject: _Inject) -> _Inject:
        def fits(_: Fault, place: Place) -> bool:
            return not role or bool(place.with_role(role))

        members: Mapping[str, object] = {
            "kind": name,
            "when": when,
            "in_all": (),
            "fits": fits,
            "inject": staticmethod(inject),
        }
        faults.KINDS[name] = type(name, (Fault,), dict(members))
        return inject

    return register
