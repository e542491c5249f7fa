"""Faults that come between the subject and what it reads."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from killpoint.faults.base import Controls, Fault, Place, seconds
from killpoint.model.events import WatchesDisrupted
from killpoint.model.history import History, PlannedFault


def _watched(place: Place) -> set[str]:
    """The resources that the subject's process was watching at a step."""
    history = place.history
    since = max(start.at for start in history.starts if start.at <= place.write.at)
    return {r.resource for r in history.requests if r.verb == "watch" and since <= r.at < place.write.at}


def _no_watch(history: History, kind: str) -> str | None:
    was_open = any(each.fault == kind and each.count for each in history.of(WatchesDisrupted))
    return None if was_open else "no watch was open"


@dataclass(frozen=True)
class _Lasting(Fault):
    usage = "[=SECONDS]"

    given: float = 0

    @classmethod
    def parse(cls, argument: str) -> Self:
        return cls(seconds(argument) if argument else 0)

    @property
    def argument(self) -> str:
        return f"{self.given:g}" if self.given else ""

    @property
    def duration(self) -> float:
        return self.given or 3


@dataclass(frozen=True)
class FailRead(_Lasting):
    """Each read between the write and the next fails once. With a time, every read fails for that long."""

    kind = "fail-read"
    when = "after"

    def fits(self, place: Place) -> bool:
        history, write = place.history, place.write
        later = takewhile(lambda r: not r.accepted, (r for r in history.requests if r.at > write.at))
        return any(request.reads_objects for request in later)

    def inject(self, trial: Controls) -> None:
        trial.fail_reads(self.given)

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        failed = any(r.refused == 500 and r.reads_objects for r in history.requests)
        return None if failed else "no read followed"


@dataclass(frozen=True)
class HoldWatch(_Lasting):
    """Events of the written kind come 3 s late, and other kinds' on time, so the subject's cache is stale."""

    kind = "hold-watch"

    def fits(self, place: Place) -> bool:
        return place.write.resource.partition("/")[0] in _watched(place)

    def inject(self, trial: Controls) -> None:
        self._hold(trial, drop=False)

    def _hold(self, trial: Controls, *, drop: bool) -> None:
        assert self.step
        resource = trial.history.plan[self.step - 1].resource.partition("/")[0]
        count = trial.hold_watches(resource, self.duration, drop=drop)
        trial.record(WatchesDisrupted(fault=self.kind, count=count))

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        return _no_watch(history, cls.kind)


@dataclass(frozen=True)
class DropWatch(HoldWatch):
    """Events of the written kind never come. Their watch then expires, as it would on a real server."""

    kind = "drop-watch"

    def inject(self, trial: Controls) -> None:
        self._hold(trial, drop=True)


@dataclass(frozen=True)
class ExpireWatch(Fault):
    """Every watch ends, and gets 410 until the subject has read that kind again."""

    kind = "expire-watch"

    def fits(self, place: Place) -> bool:
        return bool(_watched(place))

    def inject(self, trial: Controls) -> None:
        trial.record(WatchesDisrupted(fault=self.kind, count=trial.expire_watches()))

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        return _no_watch(history, cls.kind)


@dataclass(frozen=True)
class Outage(_Lasting):
    """The subject loses every connection, and can make none for 3 s. The API server itself stays up."""

    kind = "outage"

    def inject(self, trial: Controls) -> int:
        trial.cut_off(self.duration)
        return 0
