"""Watches every kind on the API server directly, and hands each trial the objects that are its own."""

import asyncio
from collections import deque
from typing import Protocol

from killpoint import objects, steps
from killpoint.api import ApiError, AsyncApi, Resource
from killpoint.objects import Object

_UNWATCHED = {("", "events"), ("events.k8s.io", "events"), ("coordination.k8s.io", "leases")}
_RETRY_SECONDS = 0.1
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

    def is_furniture(self, obj: Object) -> bool:
        return bool(self._furniture) and _pattern(obj) in self._furniture

    async def refresh(self) -> None:
        """Begin to watch the kinds that are new, and return when their objects are listed."""
        listed = {}
        for resource in await self._api.discover():
            key = (resource.group, resource.plural)
            if resource.watchable and key not in _UNWATCHED and key not in self._watches:
                listed[resource.kind, resource.group] = event = asyncio.Event()
                self._watches[key] = asyncio.create_task(self._follow(resource, event))
        try:
            async with asyncio.timeout(60):
                for event in listed.values():
                    await event.wait()
        except TimeoutError:
            late = ", ".join(kind for (kind, _), event in listed.items() if not event.is_set())
            raise ApiError(0, f"the API server did not list these kinds within 60 s: {late}") from None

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
        if objects.namespace(obj) == self._empty and not objects.is_furniture(obj):
            self._furniture.add(_pattern(obj))
        if deleted:
            self.alive.pop(objects.uid(obj), None)
        else:
            self.alive[objects.uid(obj)] = objects.namespace(obj)

    async def _follow(self, resource: Resource, listed: asyncio.Event) -> None:
        version = ""
        while True:
            try:
                if not version:
                    # What was there before any trial is nobody's, and can be more than fits in memory.
                    is_whole = bool(self._by_namespace) or listed.is_set()
                    accept = _JSON if is_whole else f"{_METADATA},{_JSON}"
                    listing = await self._api.request("GET", resource.path(), accept=accept)
                    version = listing["metadata"]["resourceVersion"]
                    for obj in listing["items"] or ():
                        self._see(resource, obj, False)
                        if is_whole:
                            self._deliver(obj, False)
                    del listing  # or it would be held for as long as the watch lasts
                    listed.set()
                async for event, obj in self._api.watch(resource.path(), version):
                    version = obj["metadata"]["resourceVersion"]
                    if event != "BOOKMARK":
                        self._see(resource, obj, event == "DELETED")
                        self._deliver(obj, event == "DELETED")
            except ApiError as error:
                if error.code == 404:  # its definition was deleted
                    del self._watches[resource.group, resource.plural]
                    listed.set()
                    return
                if error.code == 410:
                    version = ""
                    for sink in self._by_namespace.values():
                        sink.doubt(f"the watch on {resource.plural} expired, so the history has a gap")
                await asyncio.sleep(_RETRY_SECONDS)
