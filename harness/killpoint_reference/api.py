"""A thin client for the few kinds we use, in one namespace. A full one takes a second to import."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlencode

from killpoint_reference.errors import ApiError
from killpoint_reference.kubeconfig import Config
from killpoint_reference.objects import GROUP, Object, deleting, essence, same_origin

T = TypeVar("T")

BACKOFF = 0.1
_PATIENCE = 30  # seconds, for one answer and for a write that must get through
_WATCH_SECONDS = 300
_KINDS = {  # kind: apiVersion, plural
    "Application": (f"{GROUP}/v1", "applications"),
    "Cluster": (f"{GROUP}/v1", "clusters"),
    "ConfigMap": ("v1", "configmaps"),
    "Pod": ("v1", "pods"),
    "PodGroup": ("scheduling.volcano.sh/v1beta1", "podgroups"),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses"),
    "ResourceFlavor": ("kueue.x-k8s.io/v1beta2", "resourceflavors"),
    "Service": ("v1", "services"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "Workload": ("kueue.x-k8s.io/v1beta2", "workloads"),
}
_CLUSTER_SCOPED = {"PriorityClass", "ResourceFlavor"}


def manifest(kind: str, metadata: Object, **fields: object) -> Object:
    return {"apiVersion": _KINDS[kind][0], "kind": kind, "metadata": metadata, **fields}


def insist(action: Callable[[], T]) -> T:
    """Repeat an action that is safe to repeat, until it works or our patience ends."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return action()
        except ApiError:
            if time.monotonic() > deadline:
                raise
            time.sleep(BACKOFF)


class Api:
    """One connection, so one thread. It never repeats a write by itself."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.namespace = config.namespace
        self._connection = self._connect(_PATIENCE)

    def get(self, kind: str, name: str) -> Object | None:
        """None only if the server says it is absent: a failed read is never taken for absence."""
        try:
            return self._request("GET", self._path(kind, name))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def items(self, kind: str, selector: str = "", version: str = "") -> list[Object]:
        reply = self._request("GET", self._path(kind, labelSelector=selector, resourceVersion=version))
        return [manifest(kind, {}) | item for item in reply["items"]]

    def create(self, obj: Object, *, dry_run: bool = False) -> Object:
        try:
            return self._request("POST", self._path(obj["kind"], dryRun="All" if dry_run else ""), obj)
        except ApiError as error:
            if error.code == 404 and "namespaces" not in str(error).partition(": 404")[2]:
                raise ApiError(
                    404, f"the cluster has no kind {obj['kind']} in {obj['apiVersion']}"
                ) from error
            raise

    def ensure(self, obj: Object) -> Object:
        """Create it, unless an earlier attempt did."""
        found = self.get(obj["kind"], obj["metadata"]["name"])
        if found is None:
            return self.create(obj)
        if deleting(found) or not same_origin(found, obj):
            why = "is still being deleted" if deleting(found) else "exists and belongs to another job"
            raise ApiError(409, f"{obj['kind']} {obj['metadata']['name']} {why}")
        return found

    def patch(self, obj: Object, patch: Object, subresource: str = "") -> Object:
        """Refused with 409 if `obj` has changed since it was read."""
        guard = {**patch.get("metadata", {}), "resourceVersion": obj["metadata"]["resourceVersion"]}
        return self.merge(obj, {**patch, "metadata": guard}, subresource)

    def merge(self, obj: Object, patch: Object, subresource: str = "", *, strategic: bool = False) -> Object:
        """Patch any version of this very object. A strategic patch edits lists by key."""
        body = {**patch, "metadata": {**patch.get("metadata", {}), "uid": obj["metadata"]["uid"]}}
        content_type = f"application/{'strategic-' if strategic else ''}merge-patch+json"
        path = self._path(obj["kind"], obj["metadata"]["name"], subresource)
        return self._request("PATCH", path, body, content_type)

    def delete(self, obj: Object, *, if_unchanged: bool = False) -> None:
        """Delete this very object, never a successor of the same name. Already gone is no error."""
        meta = obj["metadata"]
        guards = ["uid", "resourceVersion"] if if_unchanged else ["uid"]
        options = {"propagationPolicy": "Background", "preconditions": {key: meta[key] for key in guards}}
        try:
            self._request("DELETE", self._path(obj["kind"], meta["name"]), options)
        except ApiError as error:
            if error.code != 404:
                raise

    def delete_all(self, kind: str, selector: str) -> None:
        self._request("DELETE", self._path(kind, labelSelector=selector))

    def changes(self, kind: str, selector: str = "") -> Iterator[bool]:
        """Yield once a watch is open, and whenever something may have changed: whether any object may exist.

        Ends if the kind is not served.
        """
        while True:
            try:
                yield from self._watch(kind, selector)
            except ApiError as error:
                if error.code == 404:
                    return
                yield True  # the caller's own reads will tell whether the trouble lasts
            time.sleep(BACKOFF)

    def _watch(self, kind: str, selector: str) -> Iterator[bool]:
        # From version 0 it begins with all that exists, so it needs no list and cannot be too old.
        query = {"watch": "1", "resourceVersion": "0", "timeoutSeconds": str(_WATCH_SECONDS)}
        path = self._path(kind, "", "", labelSelector=selector, **query)
        known: dict[str, object] = {}
        with closing(self._connect(_WATCH_SECONDS + _PATIENCE)) as connection, self._answering(connection):
            lines = self._send(connection, "GET", path)
            yield False
            for event in map(json.loads, lines):
                if event["type"] == "ERROR":
                    return
                uid, now = event["object"]["metadata"]["uid"], essence(event["object"])
                before = known.pop(uid, None)
                if event["type"] != "DELETED":
                    known[uid] = now
                if before != known.get(uid):
                    yield True

    def _path(self, kind: str, name: str = "", subresource: str = "", **query: str) -> str:
        version, plural = _KINDS[kind]
        scope = "" if kind in _CLUSTER_SCOPED else f"namespaces/{self.namespace}"
        parts = ["apis" if "/" in version else "api", version, scope, plural, name, subresource]
        path = "/".join([self.config.server.path.rstrip("/"), *filter(None, parts)])
        return f"{path}?{urlencode({key: value for key, value in query.items() if value})}".rstrip("?")

    def _connect(self, timeout: float) -> HTTPSConnection:
        return HTTPSConnection(self.config.server.netloc, timeout=timeout, context=self.config.tls)

    def _request(
        self, method: str, path: str, body: Object | None = None, content_type: str = "application/json"
    ) -> Object:
        with self._answering(self._connection):
            reply: Object = json.load(self._send(self._connection, method, path, body, content_type))
        return reply

    def _send(
        self,
        connection: HTTPSConnection,
        method: str,
        path: str,
        body: Object | None = None,
        content_type: str = "application/json",
    ) -> HTTPResponse:
        headers = {"Accept": "application/json", "User-Agent": "killpoint-reference"}
        if self.config.token:
            headers["Authorization"] = f"Bearer {self.config.token}"
        if body is not None:
            headers["Content-Type"] = content_type
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = connection.getresponse()
        if response.status >= 300:
            text = response.read().decode(errors="replace").strip()
            reason = json.loads(text).get("message", text) if text.startswith("{") else text
            raise ApiError(response.status, f"{method} {path}: {response.status} {reason}")
        return response

    @contextmanager
    def _answering(self, connection: HTTPSConnection) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            connection.close()  # the rollback that follows needs one with no answer pending
            raise
        except (OSError, HTTPException, ValueError) as error:
            connection.close()
            raise ApiError(0, f"no answer from {self.config.server.geturl()}: {error}") from error
