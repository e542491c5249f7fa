"""The one writer of a trial's history."""

import threading
import time

from killpoint.kube import objects
from killpoint.kube.api import Resource
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import withholding
from killpoint.model.history import History
from killpoint.testbed.observer import Observer
from killpoint.trial.repetition import Repetition


class Recorder:
    """The loop, the trial's thread and a fault's thread all call it."""

    def __init__(self, history: History, observer: Observer) -> None:
        self.history = history
        self.latest: dict[str, e.Version] = {}  # by UID, with no value withheld
        self.first_request: dict[str, float] = {}  # by actor, since its last start
        self.leader_leases: set[str] = set()
        self.stale_resources: set[str] = set()  # those of which the subject has been shown the past
        self.repetition = Repetition()
        self.changed = threading.Event()
        self.activity = 0  # goes up with everything but a read
        self._observer = observer
        self._withholding = withholding.Withholding(history.namespace)
        self._lock = threading.Lock()
        self._closed = False
        self._began = time.monotonic()
        withholding.learn_job(history.job)

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def touch(self) -> None:
        self.activity += 1
        self.changed.set()

    def record(self, event: e.AnyEvent, *, is_connected: bool = False) -> None:
        """`is_connected` is for the start of an actor that has been running for a while."""
        with self._lock:
            event.at = self.now()
            self.history.append(event)
        if isinstance(event, e.Request):
            self.first_request.setdefault(event.actor, event.at)
            return self.repetition.heard(event)
        if isinstance(event, e.Start) and not is_connected:
            self.first_request.pop(event.actor, None)
        self.repetition.saw(event)
        return self.touch()

    def answered(self, request: e.Request, **outcome: object) -> None:
        """A request is recorded when it arrives, and completed when it has its answer."""
        with self._lock:
            for field, value in outcome.items():
                setattr(request, field, value)
            self.history.revision += 1
        if request.is_stale:
            self.stale_resources.add(request.resource)

    def observe(self, obj: Object, deleted: bool) -> None:
        uid = objects.uid(obj)
        if obj["kind"] == "Lease" and objects.name(obj) in self.leader_leases:
            return
        if last := self.latest.get(uid):  # most of an object never changes, and is held once
            obj = obj | {key: part for key, part in last.object.items() if key in obj and obj[key] == part}
        elif self._observer.is_namespace_default(obj):
            self.record(e.Given(uid=uid, origin="cluster"))
        if not self._closed:
            self.record(e.Version.model_construct(deleted=deleted, object=self._withholding.object(obj)))
        self.latest[uid] = e.Version.model_construct(deleted=deleted, object=obj)
        self.touch()

    def inconclusive(self, reason: str) -> None:
        if not self._closed and reason not in self.history.problems:
            self.record(e.Inconclusive(reason=reason))

    def remark(self, text: str) -> None:
        if all(text != earlier.text for earlier in self.history.of(e.Remark)):
            self.record(e.Remark(text=text))

    def alive(self) -> list[Object]:
        return [version.object for version in list(self.latest.values()) if not version.deleted]

    def resolve_owners(self, served: list[Resource]) -> None:
        """Record what checks need to know about each owner's kind, and about owners outside the trial."""
        history = self.history
        kinds = {(each.api_version, each.kind) for each in history.of(e.OwnerKind)}
        outside = {each.uid for each in history.of(e.OutsideOwner)}
        for obj, owner in ((v.object, o) for v in history.versions[:] for o in objects.owners(v.object)):
            key, uid = (owner["apiVersion"], owner["kind"]), owner["uid"]
            if key in kinds and (uid in self.latest or uid in outside):
                continue
            # The collector's table of kinds has each one in lower case too.
            found = next(
                (r for r in served if r.api_version == key[0] and key[1] in (r.kind, r.kind.lower())), None
            )
            if found and key not in kinds:
                kinds.add(key)
                self.record(
                    e.OwnerKind(
                        api_version=key[0], kind=key[1], served_kind=found.kind, namespaced=found.namespaced
                    )
                )
            is_unseen = found and not self._observer.watches(found.kind)
            home = objects.namespace(obj) if is_unseen else self._observer.alive.get(uid)
            if uid not in self.latest and home is not None and (is_unseen or home != history.namespace):
                outside.add(uid)
                self.record(e.OutsideOwner(uid=uid, namespace=home))

    def close(self) -> None:
        """Judging ends here. `alive` goes on following the cluster, for clean-up."""
        self._closed = True
