"""Notices an operator that only repeats itself. It is never idle, and yet it has had its chance."""

from collections import Counter

from killpoint.kube import objects
from killpoint.model import events as e

_ROUNDS = 10


class Repetition:
    def __init__(self) -> None:
        self._rounds: Counter[tuple[str, str, str]] = Counter()  # requests since anything new happened
        self._changes: Counter[str] = Counter()  # by UID
        self._last: float | None = None

    def goes_on(self, now: float) -> bool:
        return self._last is not None and now - self._last < 1

    def heard(self, request: e.Request) -> None:
        key = request.verb, request.resource, request.generate_name or request.name
        if key not in self._rounds:
            self._reset()
        self._rounds[key] += 1
        if self._rounds[key] >= _ROUNDS:
            self._last = request.at

    def saw(self, event: e.Event) -> None:
        if isinstance(event, e.Version) and not event.deleted:
            self._changes[uid := objects.uid(event.object)] += 1
            if self._changes[uid] > _ROUNDS:  # a heartbeat
                return
        self._reset()

    def _reset(self) -> None:
        self._rounds, self._last = Counter(dict.fromkeys(list(self._rounds), 0)), None
