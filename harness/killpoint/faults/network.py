"""Faults that come between the subject and what it reads."""

from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from killpoint.base import loop
from killpoint.faults.base import Fault, Lasting, Place
from killpoint.model.history import FaultRecord, History
from killpoint.proxy.disruptions import can_fail

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial


def _watched(place: Place) -> set[str]:
    """The resources that the subject's process was watching at a step."""
    history = place.history
    since = max(start.at for start in history.did("start") if start.at <= place.write.at)
    return {r.resource for r in history.requests if r.verb == "watch" and since <= r.at < place.write.at}


def _no_watch(history: History, kind: str) -> str | None:
    return None if any(action.detail["watches"] for action in history.did(kind)) else "no watch was open"


@dataclass(frozen=True)
class FailRead(Lasting):
    """Each read between the write and the next fails once. With a time, every read fails for that long."""

    kind = "fail-read"
    when = "after"

    def fits(self, place: Place) -> bool:
        history, write = place.history, place.write
        later = takewhile(lambda r: not r.accepted, (r for r in history.requests if r.at > write.at))
        return any(can_fail(request.verb, request.resource) for request in later)

    def strike(self, trial: "Trial") -> None:
        loop.run(trial.proxy.disruptions.fail_reads(self.given))

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        failed = any(r.refused == 500 and can_fail(r.verb, r.resource) for r in history.requests)
        return None if failed else "no read followed"


@dataclass(frozen=True)
class HoldWatch(Lasting):
    """The events of the written kind come late, so the subject's cache is stale while other kinds' flow."""

    kind = "hold-watch"

    def fits(self, place: Place) -> bool:
        return place.write.resource.partition("/")[0] in _watched(place)

    def strike(self, trial: "Trial") -> None:
        self._hold(trial, drop=False)

    def _hold(self, trial: "Trial", *, drop: bool) -> None:
        assert self.step
        resource = trial.history.plan[self.step - 1].resource.partition("/")[0]
        count = loop.run(trial.proxy.disruptions.hold(resource, self.duration, drop=drop))
        trial.recorder.act(self.kind, watches=count)

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        return _no_watch(history, cls.kind)


@dataclass(frozen=True)
class DropWatch(HoldWatch):
    """They never come. The watch then expires, since no API server skips events in one that goes on."""

    kind = "drop-watch"

    def strike(self, trial: "Trial") -> None:
        self._hold(trial, drop=True)


@dataclass(frozen=True)
class ExpireWatch(Fault):
    """Every watch ends, and gets 410 where it would go on."""

    kind = "expire-watch"

    def fits(self, place: Place) -> bool:
        return bool(_watched(place))

    def strike(self, trial: "Trial") -> None:
        trial.recorder.act(self.kind, watches=loop.run(trial.proxy.disruptions.expire()))

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        return _no_watch(history, cls.kind)


@dataclass(frozen=True)
class Outage(Lasting):
    """The subject loses every connection, and can make none. Other trials still have their API server."""

    kind = "outage"

    def strike(self, trial: "Trial") -> int:
        loop.run(trial.proxy.cut_off(self.duration))
        return 0
