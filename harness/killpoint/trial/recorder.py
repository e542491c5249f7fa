"""Builds a trial's history as it happens."""

import functools
import threading
import time
from collections import Counter
from typing import Any

from killpoint.base import loop
from killpoint.kube import objects
from killpoint.kube.api import Api
from killpoint.kube.objects import Object
from killpoint.model import withholding
from killpoint.model.history import Action, History, Request, Version
from killpoint.testbed.observer import Observer

_ROUNDS = 10


class Recorder:
    """The loop and the trial's thread both append. Neither ever removes, so there is no lock."""

    def __init__(self, history: History, observer: Observer, api: Api) -> None:
        self.history = history
        self.latest: dict[str, Version] = {}
        self.changed = threading.Event()
        self.activity = 0  # goes up with every write and every change
        self._observer = observer
        self._api = api
        self._closed = False
        self._began = time.monotonic()
        self._receipts: dict[str, int] = {}  # versions known to be stored, by UID
        self._emptied: set[tuple[str, str]] = set()  # kinds and namespaces with a delete not yet confirmed
        self._rounds: Counter[tuple[str, str, str]] = Counter()  # requests since anything new happened
        self._changes: Counter[str] = Counter()  # by UID
        self._circled_at = -1.0
        withholding.learn_job(history.job)

    @functools.cached_property
    def _withholding(self) -> withholding.Withholding:
        return withholding.Withholding(self.history.namespace)

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def touch(self) -> None:
        self.activity += 1
        self.changed.set()

    @property
    def circling(self) -> bool:
        """Whether an operator only repeats itself. It is never idle, and yet it has had its chance."""
        return self._circled_at >= 0 and self.now() - self._circled_at < 1

    def heard(self, request: Request) -> None:
        self.history.requests.append(request)
        key = request.verb, request.resource, request.name
        if key not in self._rounds:
            self._start_afresh()
        self._rounds[key] += 1
        if self._rounds[key] >= _ROUNDS and self.history.job.is_operator:
            self._circled_at = request.at

    def _start_afresh(self) -> None:
        self._rounds, self._circled_at = Counter(dict.fromkeys(list(self._rounds), 0)), -1

    def observe(self, obj: Object, deleted: bool) -> None:
        if last := self.latest.get(objects.uid(obj)):  # most of an object never changes, and is held once
            obj = obj | {key: part for key, part in last.object.items() if key in obj and obj[key] == part}
        version = Version.model_construct(at=self.now(), deleted=deleted, object=obj)
        if not self._closed:
            self.history.versions.append(version.model_copy(update={"object": self._withholding.object(obj)}))
        if objects.uid(obj) not in self.latest and self._observer.is_namespace_default(obj):
            self.history.given.append(objects.uid(obj))
        self._changes[objects.uid(obj)] += 1
        if self._changes[objects.uid(obj)] <= _ROUNDS or deleted:  # more of them are a heartbeat
            self._start_afresh()
        self.latest[objects.uid(obj)] = version
        self.touch()

    def doubt(self, reason: str) -> None:
        if not self._closed and reason not in self.history.doubts:
            self.history.doubts.append(reason)

    def close(self) -> None:
        """End the history. `alive` goes on following the cluster, for clean-up."""
        self._closed = True

    def act(self, what: str, uid: str = "", seen: int | None = None, **detail: Any) -> None:
        seen = len(self.history.versions) if seen is None else seen
        self.history.actions.append(Action(at=self.now(), what=what, seen=seen, uid=uid, detail=detail))
        self._start_afresh()
        self.touch()

    def expect(self, obj: Object) -> None:
        """Note a write of the harness's own, for `lag`."""
        self._receipts[objects.uid(obj)] = int(objects.version(obj))

    def adopt(self, obj: Object) -> None:
        """Follow an object that the harness made outside the namespace."""

        async def claim() -> None:
            self._observer.claim(objects.uid(obj), self)

        loop.run(claim())
        self.expect(obj)

    def deleted(self, kind: str, namespace: str) -> None:
        self._emptied.add((kind, namespace))

    def stored(self, request: Request) -> None:
        """Note a write of the subject's, on the loop. What it creates anywhere is the trial's."""
        if request.creates and request.namespace != self.history.namespace:
            self._observer.claim(request.uid, self)
        if request.verb.startswith("delete"):
            self.deleted(request.kind, request.namespace)
        elif not self._observer.watches(request.kind):
            self.doubt(f"{request.resource} cannot be watched, so what became of it is unknown")
        elif request.resource_version and (request.creates or request.uid in self.latest):
            self._receipts[request.uid] = int(request.resource_version)

    def lag(self) -> bool:
        """Whether the watches have yet to show a write that is known to be stored."""
        for uid, wanted in list(self._receipts.items()):
            seen = self.latest.get(uid)
            if seen is None or not (seen.deleted or int(objects.version(seen.object)) >= wanted):
                return True
        # The answer to a delete has no version to wait for, so ask what is there.
        for kind, namespace in list(self._emptied):
            self._emptied.discard((kind, namespace))
            if self._shows_deleted(kind, namespace):
                self._emptied.add((kind, namespace))
                return True
        return False

    def _shows_deleted(self, kind: str, namespace: str) -> bool:
        shown = [
            obj
            for obj in self.alive()
            if obj["kind"] == kind and objects.namespace(obj) == namespace and not objects.terminating(obj)
        ]
        there: set[str] = set()
        for api_version in {obj["apiVersion"] for obj in shown}:
            listing = self._api.request("GET", self._api.resource(api_version, kind).path(namespace))
            there |= {objects.uid(obj) for obj in listing["items"] if not objects.terminating(obj)}
        return any(objects.uid(obj) not in there for obj in shown)

    def alive(self) -> list[Object]:
        return [version.object for version in list(self.latest.values()) if not version.deleted]

    def resolve_owners(self) -> None:
        """Store what checks need to know about owners from outside the trial."""
        scopes = {f"{r.group}/{r.kind}": r.namespaced for r in self._api.aio.resources}
        for version in list(self.history.versions):
            for owner in objects.owners(version.object):
                kind, uid = objects.group_kind(owner), owner["uid"]
                if kind in scopes:
                    self.history.namespaced[kind] = scopes[kind]
                if uid in self.latest:
                    continue
                if kind in scopes and not self._observer.watches(owner["kind"]):
                    self.history.outsiders[uid] = objects.namespace(version.object)
                elif (namespace := self._observer.alive.get(uid)) not in (None, self.history.namespace):
                    self.history.outsiders[uid] = namespace or ""
