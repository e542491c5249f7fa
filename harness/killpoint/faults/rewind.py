"""The fault `rewind`."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

from killpoint.faults.base import Controls, Fault, FollowUp, Place
from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model.history import History, PlannedFault
from killpoint.model.job import Job

_SIDES = ("before", "after")
_CHANGES: dict[type, str] = {
    e.Deleted: "the deletion",
    e.Tidied: "the tidying",
    e.Edited: "the edit",
    e.Updated: "the update",
    e.PodCompleted: "its pods ended",
    e.PodFailed: "its pods failed",
}


def _revision(history: History, change: e.Intervention) -> int | None:
    if isinstance(change, e.Edited | e.Updated):
        return int(change.resource_version)
    is_deletion = isinstance(change, e.Deleted | e.Tidied)
    for version in history.all_lives().get(change.uid, ()):
        if version.deleted or (objects.terminating if is_deletion else objects.finished)(version.object):
            return int(objects.version(version.object))
    return None


def _can_be_misled(history: History) -> bool:
    """After a streaming list that fails, client-go sends a list that allows an old answer."""
    served = (r for r in history.requests if r.streams_list and r.reads_objects and r.code in (101, 200))
    return any(r.allows_stale for r in history.requests) or any(served)


def _since_rewound(history: History) -> list[e.Request]:
    since = min((rewound.at for rewound in history.of(e.Rewound)), default=math.inf)
    return [request for request in history.requests if request.at > since]


def _was_shown(history: History) -> bool:
    return any(request.is_stale for request in _since_rewound(history))


def _insisted(history: History) -> bool:
    """Whether the subject followed each streaming list that failed with another, and so got the present."""
    lists = [request for request in _since_rewound(history) if request.streams_list]
    failed = Counter(request.resource for request in lists if request.refused == 500)
    return bool(failed) and failed <= Counter(request.resource for request in lists if request.code)


def _step(number: int, history: History) -> tuple[str, list[int]]:
    wanted = [step.key for step in history.plan if step.number == number]
    writes = (w for step, w in zip(history.steps(), history.writes(), strict=False) if step.key in wanted)
    return f"step {number}", [int(write.resource_version) for write in writes if write.resource_version]


def _last_change(history: History) -> tuple[str, list[int]]:
    """The last thing that killpoint did to the job, or else its creation, and the revisions that it made."""
    changes = [each for each in history.of(e.Intervention) if type(each) in _CHANGES]
    known = [(each, revision) for each in changes if (revision := _revision(history, each))]
    if not known:
        lives = history.lives()
        firsts = [lives[uid][0].object for uid in history.roots or list(lives)[:1] if uid in lives]
        return "the job was submitted", [int(objects.version(obj)) for obj in firsts]
    last = known[-1][0]
    together = (
        r
        for each, r in known
        if type(each) is type(last) and history.stage(each.at) == history.stage(last.at)
    )
    return _CHANGES[type(last)], list(together)


@dataclass(frozen=True)
class Rewind(Fault):
    """The subject is killed once the write is stored, and comes back to an API server that is behind.

    That shows the moment before or after the job's last change from outside, or after an earlier step.
    """

    kind = "rewind"
    usage = "[=before|after|STEP]"
    when = "after"

    moment: str = ""

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in ("", *_SIDES) and not re.fullmatch(r"[1-9]\d{0,8}", argument):
            raise ValueError("its value is before, after, or the number of an earlier step")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.moment

    def lacks(self, job: Job) -> str | None:
        return None if job.has(["returns"]) else "--rerun, or an operator"

    def variants(self, clean: History) -> list[Self]:
        if self.moment or not _can_be_misled(clean):
            return [self]
        # The root's own past states are what an operator decides by.
        pairs = pairwise(zip(clean.steps(), clean.writes(), strict=True))
        steps = (
            step
            for (step, write), (after, _) in pairs
            if write.uid in clean.roots and after.stage == step.stage
        )
        return [
            *(replace(self, moment=side) for side in _SIDES),
            *(replace(self, moment=str(step.number), implied=True) for step in steps),
        ]

    def fits(self, place: Place) -> bool:
        history, step = place.history, place.step
        if self.moment.isdigit():  # at the end of that step's phase, when there is most to undo
            numbers = [each.number for each in place.steps if each.stage == step.stage and not each.varies]
            if int(self.moment) not in numbers[:-1] or step.number != numbers[-1]:
                return False
        return not self.lacks(history.job) and _can_be_misled(history)

    def inject(self, trial: Controls) -> None:
        def once_made_again() -> bool:
            if is_due := len(trial.history.of(e.RootReplaced)) > 1 and trial.is_at_rest():
                self._rewind(trial)
            return is_due

        # The harm is done to the new job, so that has to be there first.
        if trial.history.of(e.RootReplaced):
            trial.later(FollowUp(once_made_again, lambda: None))
        else:
            self._rewind(trial)

    def _rewind(self, trial: Controls) -> None:
        trial.await_watches()
        find = partial(_step, int(self.moment)) if self.moment.isdigit() else _last_change
        what, revisions = find(trial.history)
        if not revisions:
            return
        side = "before" if self.moment == "before" else "after"
        revision = min(revisions) - 1 if side == "before" else max(revisions)
        trial.rewind(revision)
        trial.kill(restart=True)
        trial.record(e.Rewound(moment=f"just {side} {what}", resource_version=str(revision)))

        def catch_up_once_seen() -> bool:
            if is_seen := trial.is_at_rest() and (_was_shown(trial.history) or _insisted(trial.history)):
                trial.catch_up()
            return is_seen

        trial.later(FollowUp(catch_up_once_seen, trial.catch_up))

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        if _was_shown(history):
            return None
        if _insisted(history):
            return "the subject asks only for the latest state, even after a streaming list has failed"
        return "no read got an old answer"
