"""A client for any kind, in plain dicts. It shares its connections with the proxy."""

import asyncio
import contextlib
import json
import re
import ssl
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp

from killpoint.base import documents, loop
from killpoint.base.errors import ApiError
from killpoint.kube import objects

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_DELETES_AT_ONCE = 16
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    watchable: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = ["/apis" if self.group else "/api", self.api_version]
        if self.namespaced and namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        return "/".join([*parts, self.plural, *([quote(name, safe=":")] if name else [])])


PODS = Resource("v1", "Pod", "pods", True)
NAMESPACES = Resource("v1", "Namespace", "namespaces", False)
CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False)


def name_selector(name: str) -> str:
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


class AsyncApi:
    """For code that runs on the loop."""

    def __init__(self, server: str, tls: ssl.SSLContext, headers: Mapping[str, str]) -> None:
        self.server = server
        self.tls = tls
        self.headers = dict(headers)
        self.resources: list[Resource] = []  # every served version; a group's preferred one comes first
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> Object:
        text = json.dumps(body, default=str)
        if content_type == APPLY_PATCH:  # the server reads it as YAML, which refuses an escaped emoji
            text = documents.as_yaml(text)
        try:
            async with self.session.request(
                method,
                self.server + path,
                data=None if body is None else text.encode(),
                headers={**self.headers, "Content-Type": content_type, "Accept": accept},
                timeout=_REQUEST_TIMEOUT,
            ) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"the API server did not answer {method} {path}: {error!r}") from error
        is_json = response.content_type == "application/json"
        reply: Object = objects.parse(raw) if is_json else {"message": raw.decode(errors="replace")}
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.status} {reply.get('message', '')}")
        return reply

    async def watch(self, path: str, version: str, **query: str) -> AsyncGenerator[tuple[str, Object], None]:
        """A bookmark once it is open, then the events after `version`. An expired one raises ApiError 410."""
        query |= {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true"}
        try:
            async with self.session.get(self.server + path, params=query, headers=self.headers) as response:
                if response.status != 200:
                    raise ApiError(response.status, f"watch {path}: {response.status}")
                yield "BOOKMARK", {"metadata": {"resourceVersion": version}}
                pending = b""
                async for chunk in response.content.iter_any():
                    *lines, pending = (pending + chunk).split(b"\n")
                    for event in map(objects.parse, lines):
                        if event["type"] == "ERROR":
                            status = event["object"]
                            raise ApiError(status.get("code", 500), f"watch {path}: {status.get('message')}")
                        yield event["type"], event["object"]
        except aiohttp.ClientError as error:
            raise ApiError(0, f"watch {path}: {error!r}") from error

    async def discover(self) -> list[Resource]:
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        replies = await asyncio.gather(*(self.request("GET", p, accept=accept) for p in ("/api", "/apis")))
        self.resources = [
            Resource(
                f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/"),
                entry["responseKind"]["kind"],
                entry["resource"],
                entry["scope"] == "Namespaced",
                {"list", "watch"} <= set(entry["verbs"]),
            )
            for reply in replies
            for group in reply["items"]
            for version in group["versions"]
            if version.get("freshness") != "Stale"  # an extension server that is down
            for entry in version.get("resources", [])
            if entry.get("responseKind")
        ]
        return self.resources

    async def resource(self, api_version: str, kind: str) -> Resource:
        for refresh in (False, True):
            for resource in await self.discover() if refresh else self.resources:
                if resource.kind == kind and resource.api_version == api_version:
                    return resource
        raise ApiError(404, f"the cluster has no kind {kind} in {api_version}")

    async def path(self, obj: Object, *, named: bool = True) -> str:
        resource = await self.resource(obj["apiVersion"], obj["kind"])
        meta = obj["metadata"]
        return resource.path(meta.get("namespace"), meta["name"] if named else None)

    async def create(self, obj: Object) -> Object:
        return await self.request("POST", await self.path(obj, named=False), obj)

    async def apply(self, obj: Object) -> Object:
        path = await self.path(obj) + "?fieldManager=killpoint&force=true"
        return await self.request("PATCH", path, obj, content_type=APPLY_PATCH)

    async def get(self, obj: Object) -> Object:
        return await self.request("GET", await self.path(obj))

    async def find(self, obj: Object) -> Object | None:
        """Whatever has its name now."""
        try:
            return await self.get(obj)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def reaches(self, obj: Object, holds: Callable[[Object], object], seconds: float) -> bool:
        """Whether it comes to hold in time. One watch costs the server less than polling does."""
        meta = obj["metadata"]
        selector = name_selector(meta["name"])
        events = self.watch(await self.path(obj, named=False), "0", fieldSelector=selector)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds), contextlib.aclosing(events):
                async for _, seen in events:
                    if seen["metadata"].get("uid") == meta["uid"] and holds(seen):
                        return True
        return bool(holds(await self.get(obj)))  # the watch may lag

    async def patch(self, obj: Object, patch: Object, subresource: str = "") -> Object:
        path = await self.path(obj) + (f"/{subresource}" if subresource else "")
        return await self.request("PATCH", path, patch, content_type=MERGE_PATCH)

    async def delete(
        self, obj: Object, *, now: bool = False, grace: int | None = None, foreground: bool = False
    ) -> bool:
        """Delete as kubectl does, and only this UID if `obj` has one. False if it was already gone."""
        options: Object = {"propagationPolicy": "Foreground" if foreground else "Background"}
        if uid := obj["metadata"].get("uid"):
            options["preconditions"] = {"uid": uid}
        if now or grace:
            options["gracePeriodSeconds"] = grace or 0
        try:
            await self.request("DELETE", await self.path(obj), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            return False
        return True


class Api:
    """The same client for every other thread. Objects are named by apiVersion, kind and metadata."""

    def __init__(self, server: str, tls: ssl.SSLContext, headers: Mapping[str, str] | None = None) -> None:
        async def connect() -> AsyncApi:
            return AsyncApi(server, tls, headers or {})

        self.aio = loop.run(connect())

    def request(self, method: str, path: str, body: object = None) -> Object:
        return loop.run(self.aio.request(method, path, body))

    def version(self) -> str:
        return str(self.request("GET", "/version")["gitVersion"]).removeprefix("v")

    def resource(self, api_version: str, kind: str) -> Resource:
        return loop.run(self.aio.resource(api_version, kind))

    def create(self, obj: Object) -> Object:
        return loop.run(self.aio.create(obj))

    def apply(self, obj: Object) -> Object:
        return loop.run(self.aio.apply(obj))

    def get(self, obj: Object) -> Object:
        return loop.run(self.aio.get(obj))

    def reaches(self, obj: Object, holds: Callable[[Object], object], seconds: float = 1) -> bool:
        return loop.run(self.aio.reaches(obj, holds, seconds))

    def patch(self, obj: Object, patch: Object, subresource: str = "") -> Object:
        return loop.run(self.aio.patch(obj, patch, subresource))

    def delete(self, obj: Object, *, now: bool = False, grace: int | None = None) -> bool:
        return loop.run(self.aio.delete(obj, now=now, grace=grace))

    def discard(self, objs: Iterable[Object]) -> None:
        """Delete at once. Kubernetes' own finalizers stay: they may guard a volume or a load balancer."""
        limit = asyncio.Semaphore(_DELETES_AT_ONCE)

        async def one(obj: Object) -> None:
            finalizers = obj["metadata"].get("finalizers") or []
            kept = [name for name in finalizers if "kubernetes.io/" in name]
            async with limit:
                if await self.aio.delete(obj, now=True) and kept != finalizers:
                    patch = {"metadata": {"uid": obj["metadata"]["uid"], "finalizers": kept or None}}
                    with contextlib.suppress(ApiError):  # its own controller may have been quicker
                        await self.aio.patch(obj, patch)

        async def every() -> None:
            await asyncio.gather(*map(one, objs))

        loop.run(every())

    def exists(self, obj: Object) -> bool:
        """Whether there is one of this name, and of this UID if `obj` has one."""
        found = loop.run(self.aio.find(obj))
        return found is not None and obj["metadata"].get("uid") in (None, objects.uid(found))

    def close(self) -> None:
        loop.run(self.aio.session.close())
