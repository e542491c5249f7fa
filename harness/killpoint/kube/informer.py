"""Follows one kind: list it, watch from there, and list it again when the watch has expired."""

import asyncio
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlencode

from killpoint.base.errors import ApiError
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi, Object, Resource

_RETRY_SECONDS = 0.1


class Informer:
    """It keeps no cache. `handler` gets each version of each object, and whether that one is its deletion."""

    def __init__(
        self, api: AsyncApi, resource: Resource, handler: Callable[[Object, bool], None], **selectors: str
    ) -> None:
        self.resource = resource
        self._api = api
        self._handler = handler
        self._selectors = selectors

    async def run(self) -> None:
        """Until it is cancelled, or the kind is no longer served."""
        version = ""
        while True:
            try:
                version = version or await self.relist()
                async for event, obj in await self.watch(version):
                    version = objects.version(obj)
                    if event != "BOOKMARK":
                        self._handler(self._normalized(obj), event == "DELETED")
            except ApiError as error:
                if error.code == 404:
                    return
                if error.code == 410:
                    version = ""
                    self.expired()
                await asyncio.sleep(_RETRY_SECONDS)

    async def relist(self, accept: str = "application/json") -> str:
        """Returns the version to watch from."""
        path = f"{self.resource.path()}?{urlencode(self._selectors)}"
        listing = await self._api.request("GET", path, accept=accept)
        for obj in listing["items"] or ():
            self._handler(self._normalized(obj), False)
        return objects.version(listing)

    async def watch(self, version: str) -> AsyncIterator[tuple[str, Object]]:
        """Returns once the watch is open."""
        events = self._api.watch(self.resource.path(), version, **self._selectors)
        await anext(events)
        return events

    def expired(self) -> None:
        """Some changes were missed. The next list shows what is left, but not what was deleted."""

    def _normalized(self, obj: Object) -> Object:
        obj.update(apiVersion=self.resource.api_version, kind=self.resource.kind)  # a list's items lack both
        obj["metadata"].pop("managedFields", None)
        return obj
