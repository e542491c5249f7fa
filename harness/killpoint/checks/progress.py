"""A client that is run again after a fault makes all that the clean run made, and lets its pods start."""

from collections import Counter

from killpoint import objects, steps
from killpoint.checks.base import Judgement
from killpoint.history import SETTLED, History, State

NAME = "progress"
_GATED = " (gated)"


def made(history: History, state: State) -> list[str]:
    """What the subject has made, as it is compared between trials."""
    return [
        steps.base(history.alias(obj)) + (_GATED if (obj.get("spec") or {}).get("schedulingGates") else "")
        for uid, obj in state.items()
        if uid in history.made() and not objects.terminating(obj)
    ]


def _excuse(history: History, until: float) -> str | None:
    """Why even a correct subject could not have got as far as the clean run."""
    if any(action.at <= until for action in history.did("delete") + history.did("fail")):
        return "a fault ended part of the job, so it cannot be compared with the clean run"
    starts = history.did("start")
    gave_up = len(history.exits) == len(starts) > 1 and history.exits[-1].code != 0
    if gave_up and any(request.refused and request.at >= starts[-1].at for request in history.requests):
        return "the fault was still in force during the last rerun"
    return None


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
    settled = history.mark(SETTLED)
    if settled is None:
        return judgement.doubt("the job never settled")
    found = made(history, history.state(settled.seen))
    expected = history.expected if history.faults else found
    judgement.examined = len(expected)
    if not expected:
        return judgement.doubt("the clean run left no object to compare with")
    exits = ", ".join(str(exit.code) for exit in history.exits if exit.at <= settled.at)
    missing = Counter(expected) - Counter(found)
    missing -= Counter(alias + _GATED for alias in Counter(found) - Counter(expected))  # it got further
    if missing and (excuse := _excuse(history, settled.at)):
        return judgement.doubt(excuse)
    for alias in missing:
        kind, _, name = alias.partition("/")
        gated = alias + _GATED in found
        judgement.fail(
            {"kind": kind, "metadata": {"name": name}},
            "left-gated" if gated else "never-made",
            "is left gated after a rerun" if gated else "is missing after a rerun",
            f"The clean run gets further. The exit statuses were: {exits}.",
            alias,
        )
    return judgement
