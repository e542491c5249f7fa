"""In a cluster that outlives a run: a label on all that the run makes, and a namespace with its heartbeat."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable

from killpoint.base.errors import KillpointError
from killpoint.kube.api import MERGE_PATCH, NAMESPACES, Api, Object

RUN = "killpoint.dev/run"  # a label: a run's id, or COMMON
COMMON = "common"  # what the runs share, and the last of them removes
# Annotations on a run's namespaces. They are all that a later run needs to clean up after it.
ALIVE = "killpoint.dev/alive"  # seconds since the epoch
MADE = "made.killpoint.dev/"  # by UID, the path of what a subject made elsewhere
PAUSED = "paused.killpoint.dev/"  # by UID, the path and the replicas of a Deployment that was scaled down

_HEARTBEAT_SECONDS = 30


def namespace_of(run: str) -> str:
    return f"kp-run-{run}"


class RunMarker:
    def __init__(self, api: Api) -> None:
        self.id = secrets.token_hex(4)
        self._api = api
        self._over = threading.Event()

    def begin(self, on_heartbeat: Callable[[], None]) -> None:
        metadata = {"name": namespace_of(self.id), "annotations": {ALIVE: str(int(time.time()))}}
        self._api.create(self.labelled({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
        threading.Thread(target=self._heartbeat, args=(on_heartbeat,), daemon=True).start()

    def end(self) -> None:
        self._over.set()

    def _heartbeat(self, on_heartbeat: Callable[[], None]) -> None:
        while not self._over.wait(_HEARTBEAT_SECONDS):
            with contextlib.suppress(KillpointError):  # the trials will tell if the trouble lasts
                on_heartbeat()
                self.annotate(ALIVE, str(int(time.time())))

    def labelled(self, obj: Object, *, common: bool = False) -> Object:
        labels = (obj["metadata"].get("labels") or {}) | {RUN: COMMON if common else self.id}
        return obj | {"metadata": obj["metadata"] | {"labels": labels}}

    def annotate(self, key: str, value: str | None) -> None:
        self._api.patch(namespace(namespace_of(self.id)), {"metadata": {"annotations": {key: value}}})

    async def note(self, name: str, path: str, uid: str) -> None:
        """A label would change the object under its maker, so the trial's namespace lists it."""
        patch = {"metadata": {"annotations": {MADE + uid: path}}}
        await self._api.aio.request("PATCH", NAMESPACES.path(name=name), patch, content_type=MERGE_PATCH)


def namespace(name: str) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
