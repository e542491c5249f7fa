"""A client that is run again after a fault makes all that the clean run made, and lets its pods start."""

from collections import Counter

from killpoint import objects, steps
from killpoint.checks.base import Judgement
from killpoint.history import SETTLED, History, State

NAME = "progress"


def made(history: History, state: State) -> list[str]:
    """What the subject has made, as it is compared between trials."""
    return [
        steps.base(history.alias(obj))
        + (" (gated)" if (obj.get("spec") or {}).get("schedulingGates") else "")
        for uid, obj in state.items()
        if uid in history.made() and not objects.terminating(obj)
    ]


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
    for alias in Counter(expected) - Counter(found):
        kind, _, name = alias.partition("/")
        gated = f"{alias} (gated)" in found
        judgement.fail(
            {"kind": kind, "metadata": {"name": name}},
            "left-gated" if gated else "never-made",
            "is left gated after a rerun" if gated else "is missing after a rerun",
            f"The clean run gets further. The exit statuses were: {exits}.",
            alias,
        )
    return judgement
