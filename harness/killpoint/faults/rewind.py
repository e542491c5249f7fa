"""The fault `rewind`."""

from dataclasses import dataclass, replace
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


def last_change(history: History) -> tuple[str, list[int]]:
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

    That shows the moment just before or after the job's last change from outside, or by default each in turn.
    """

    kind = "rewind"
    usage = "[=before|after]"
    when = "after"

    side: str = ""

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in ("", *_SIDES):
            raise ValueError("it takes no value but before or after")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.side

    def lacks(self, job: Job) -> str | None:
        return None if job.has(["returns"]) else "--rerun, or an operator"

    def variants(self, clean: History) -> list[Self]:
        if self.side or not any(request.allows_stale for request in clean.requests):
            return [self]
        return [replace(self, side=side) for side in _SIDES]

    def fits(self, place: Place) -> bool:
        history = place.history
        return not self.lacks(history.job) and any(request.allows_stale for request in history.requests)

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
        what, revisions = last_change(trial.history)
        if not revisions:
            return
        revision = min(revisions) - 1 if self.side == "before" else max(revisions)
        starts = len(trial.history.starts)
        trial.rewind(revision)
        trial.kill(restart=True)
        trial.record(e.Rewound(moment=f"just {self.side} {what}", resource_version=str(revision)))

        def catch_up_once_seen() -> bool:
            if is_seen := len(trial.history.starts) > starts and trial.is_at_rest():
                trial.catch_up()
            return is_seen

        trial.later(FollowUp(catch_up_once_seen, trial.catch_up))

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        return None if any(request.is_stale for request in history.requests) else "no read got an old answer"
