"""Watches every kind on the API server directly, and hands each trial the objects that are its own."""

import asyncio
from collections import deque
from typing import Protocol

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi, Resource
from killpoint.kube.objects import Object
from killpoint.model import steps

_UNWATCHED = {("", "events"), ("events.k8s.io", "events"), ("coordination.k8s.io", "leases")}
_RETRY_SECONDS = 0.1
_AT_ONCE = 6
_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def _pattern(obj: Object) -> str:
    return steps.pattern(obj["kind"], objects.name(obj), objects.namespace(obj) or "/")


class Sink(Protocol):
    def observe(self, obj: Object, deleted: bool) -> None: ...

    def doubt(self, reason: str) -> None: ...


class Observer:
    """Lives on the loop."""

    def __init__(self, api: AsyncApi, empty: str | None = None) -> None:
        """Nobody uses the namespace `empty`, so it shows what this cluster puts in every one."""
        self._empty = empty
        self._furniture: set[str] = set()
        self._api = api
        self._watches: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._listing, self._opening = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE)
        self._unopened: set[tuple[str, str]] = set()
        self.open = (
            asyncio.Event()
        )  # the watches open while the first subject starts, and its writes wait for them
        self._by_namespace: dict[str, Sink] = {}
        self._by_uid: dict[str, Sink] = {}
        # An event can arrive before the reply that tells the proxy whose object it is.
        self._unclaimed: deque[tuple[Object, bool]] = deque(maxlen=1000)
        self.alive: dict[str, str] = {}  # every object in the cluster: UID to namespace

    @property
    def trials(self) -> int:
        return len(self._by_namespace)

    def watches(self, kind: str) -> bool:
        return any(r.kind == kind and (r.group, r.plural) in self._watches for r in self._api.resources)

    def is_namespace_default(self, obj: Object) -> bool:
        return bool(self._furniture) and _pattern(obj) in self._furniture

    async def refresh(self) -> None:
        """Begin to watch the kinds that are new, and return when their objects are listed."""
        listed, all_listed = {}, asyncio.Event()
        for resource in await self._api.discover():
            key = (resource.group, resource.plural)
            if resource.watchable and key not in _UNWATCHED and key not in self._watches:
                listed[key] = event = asyncio.Event()
                self._watches[key] = asyncio.create_task(self._follow(resource, event, all_listed))
        try:
            async with asyncio.timeout(60):
                for event in listed.values():
                    await event.wait()
        except TimeoutError:
            late = ", ".join(plural for (_, plural), event in listed.items() if not event.is_set())
            raise ApiError(0, f"the API server did not list these kinds within 60 s: {late}") from None
        finally:
            self._unopened |= {
                key for key, event in listed.items() if event.is_set() and key in self._watches
            }
            (self.open.clear if self._unopened else self.open.set)()
            all_listed.set()

    async def close(self) -> None:
        for watch in self._watches.values():
            watch.cancel()
        await asyncio.gather(*self._watches.values(), return_exceptions=True)

    async def subscribe(self, namespace: str, sink: Sink) -> None:
        self._by_namespace[namespace] = sink

    async def unsubscribe(self, sink: Sink) -> None:
        for table in (self._by_namespace, self._by_uid):
            for key in [key for key, value in table.items() if value is sink]:
                del table[key]

    def claim(self, uid: str, sink: Sink) -> None:
        """Give a trial an object outside its namespace, and from now on all that the object owns."""
        self._by_uid[uid] = sink
        waiting, self._unclaimed = self._unclaimed, deque(maxlen=self._unclaimed.maxlen)
        for obj, deleted in waiting:
            self._deliver(obj, deleted)

    def _deliver(self, obj: Object, deleted: bool) -> None:
        uid = objects.uid(obj)
        sink = self._by_namespace.get(objects.namespace(obj)) or self._by_uid.get(uid)
        for owner in objects.owners(obj) if sink is None else ():
            if sink := self._by_uid.get(owner["uid"]):
                self._by_uid[uid] = sink
                break
        if sink:
            sink.observe(obj, deleted)
        else:
            self._unclaimed.append((obj, deleted))

    def _see(self, resource: Resource, obj: Object, deleted: bool) -> None:
        obj.update(apiVersion=resource.api_version, kind=resource.kind)  # a list's items lack both
        obj["metadata"].pop("managedFields", None)
        if objects.namespace(obj) == self._empty and not objects.is_namespace_default(obj):
            self._furniture.add(_pattern(obj))
        if deleted:
            self.alive.pop(objects.uid(obj), None)
        else:
            self.alive[objects.uid(obj)] = objects.namespace(obj)

    async def _list(self, resource: Resource, *, again: bool) -> str:
        """Returns the version to watch from."""
        async with self._listing:
            # What was there before any trial is nobody's, and can be more than fits in memory.
            is_whole = bool(self._by_namespace) or again
            accept = _JSON if is_whole else f"{_METADATA},{_JSON}"
            listing = await self._api.request("GET", resource.path(), accept=accept)
        for obj in listing["items"] or ():
            self._see(resource, obj, False)
            if is_whole:
                self._deliver(obj, False)
        return objects.version(listing)

    async def _follow(self, resource: Resource, listed: asyncio.Event, all_listed: asyncio.Event) -> None:
        version, key = "", (resource.group, resource.plural)
        while True:
            try:
                version = version or await self._list(resource, again=listed.is_set())
                listed.set()
                await (
                    all_listed.wait()
                )  # a watch keeps its connection, and the next list would need a new one
                events = self._api.watch(resource.path(), version)
                try:
                    async with self._opening:
                        await anext(events)
                finally:
                    self._mark_open(key)
                async for event, obj in events:
                    version = objects.version(obj)
                    if event != "BOOKMARK":
                        self._see(resource, obj, event == "DELETED")
                        self._deliver(obj, event == "DELETED")
            except ApiError as error:
                if error.code == 404:  # its definition was deleted
                    del self._watches[key]
                    listed.set()
                    return self._mark_open(key)
                if error.code == 410:
                    version = ""
                    for sink in self._by_namespace.values():
                        sink.doubt(f"the watch on {resource.plural} expired, so the history has a gap")
                await asyncio.sleep(_RETRY_SECONDS)

    def _mark_open(self, key: tuple[str, str]) -> None:
        self._unopened.discard(key)
        if not self._unopened:
            self.open.set()
