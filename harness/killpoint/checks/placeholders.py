"""The check `placeholders`."""

import re

from killpoint.checks.base import Cause, Check, Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import owners
from killpoint.model.history import History

LIMIT = 5.0
_LONG_TIMEOUT = 60


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    lives = history.lives()
    drivers = {uid for uid, life in lives.items() if history.plays(life[-1].object, "driver")}
    endings = (each for each in history.of(e.Intervention) if isinstance(each, e.PodFailed | e.Deleted))
    ending, end = next((each for each in endings if each.uid in drivers), None), history.mark(e.END)
    if ending is None or end is None:
        return judgement.inconclusive("the scenario did not get as far as ending the driver")
    if all(map(objects.terminating, history.with_role(history.state(ending.seen), "placeholders"))):
        return judgement.inconclusive("the driver had no placeholder when it ended")
    driver = lives[ending.uid][-1].object
    timeout = re.search(r"placeholderTimeoutInSeconds=(\d+)", " ".join(objects.annotations(driver).values()))
    if timeout and 0 < int(timeout[1]) < _LONG_TIMEOUT:
        return judgement.inconclusive(
            f"a placeholder timeout of {timeout[1]} s cannot be told from a release"
        )

    held = history.state(ending.seen) | {
        objects.uid(v.object): v.object for v in history.versions[ending.seen : end.seen]
    }
    placeholders = history.with_role(held, "placeholders")
    remaining = history.with_role(history.state(end.seen), "placeholders")
    judgement.examined = len(placeholders)
    until = end.at if remaining else max(lives[objects.uid(pod)][-1].at for pod in placeholders)
    # A real container has its grace period, and until that is over the driver is still there.
    over = next((v.at for v in lives[ending.uid] if v.deleted or objects.finished(v.object)), None)
    if over is None and remaining:
        return judgement.inconclusive("the driver was still running at the end of the trial")
    ended = max(ending.at, over or 0)
    # A subject that was killed cannot act until it is back.
    since = max([ended, *(start.at for start in history.starts if start.at < until)])
    seconds = round(max(0, until - since), 2)

    event = "failed" if isinstance(ending, e.PodFailed) else "was deleted"
    origin = f"the driver {event}" if since == ended else f"{history.job.subject} was restarted"
    if remaining:
        judgement.figures["held_seconds"] = seconds
        outcome = f"{len(remaining)} of {len(placeholders)} were still there {seconds:.1f} s after {origin}"
    else:
        judgement.figures["release_seconds"] = seconds
        outcome = f"The last of {len(placeholders)} went {seconds:.1f} s after {origin}"
    slowed = sum(each.seconds for each in history.of(e.Slowed))
    if seconds > LIMIT and _left_to_the_collector(history, ending.uid, placeholders):
        judgement.inconclusive(f"the collector was slow: {outcome}, which owned them")
    elif LIMIT < seconds <= LIMIT + slowed:
        judgement.inconclusive(
            f"the machine was too slow to tell: {outcome}, and {slowed:.1f} s were lost to its load"
        )
    elif seconds > LIMIT:
        cause = "kept-after-failure" if isinstance(ending, e.PodFailed) else "kept-after-deletion"
        judgement.fail(driver, cause, f"{outcome}. The limit is {LIMIT:g} s.")
    elif remaining:
        judgement.inconclusive(f"the trial ended too early: {outcome}")
    return None


def _left_to_the_collector(history: History, driver: str, placeholders: list[Object]) -> bool:
    """Whether they were all due for collection once the driver had gone, with nothing to hold them."""
    gone = next(
        (n for n, v in enumerate(history.versions) if v.deleted and objects.uid(v.object) == driver), None
    )
    if gone is None:
        return False
    state = history.state(gone + 1)
    ever = set(map(objects.uid, placeholders))
    were_there = {objects.uid(version.object) for version in history.versions[:gone]}
    is_held = any(pod["metadata"].get("finalizers") for pod in placeholders)
    return not is_held and ever <= were_there and ever & state.keys() <= owners.Graph(history, state).doomed()


CHECK = Check(
    name="placeholders",
    rule="The placeholders of a driver that failed or was deleted are gone within 5 s.",
    premise="The driver had a placeholder, with no timeout below 60 s.",
    causes={
        "kept-after-failure": Cause(
            "failed, and its placeholders keep their capacity", "They outlast a failed driver by over 5 s."
        ),
        "kept-after-deletion": Cause(
            "was deleted, and its placeholders keep their capacity", "They outlast a deleted one by over 5 s."
        ),
    },
    judge=_judge,
    needs=("gang", "watches-driver"),
    scenario="driver-fails",
    order=9,
)
