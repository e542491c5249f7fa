"""Whether the watches have yet to show a write that is known to be stored."""

from killpoint.kube import objects
from killpoint.kube.api import Api
from killpoint.kube.objects import Object
from killpoint.trial.recorder import Recorder


class WatchLag:
    def __init__(self, api: Api, recorder: Recorder) -> None:
        self._api = api
        self._recorder = recorder
        self._versions: dict[str, int] = {}  # by UID
        self._deletions: set[tuple[str, str]] = set()  # kinds and namespaces

    def expect(self, uid: str, version: str) -> None:
        self._versions[uid] = int(version)

    def expect_object(self, obj: Object) -> None:
        self.expect(objects.uid(obj), objects.version(obj))

    def expect_deletion(self, kind: str, namespace: str) -> None:
        self._deletions.add((kind, namespace))

    def is_unseen(self) -> bool:
        """Leaving deletions aside, which cost a request to check."""
        for uid, wanted in list(self._versions.items()):
            seen = self._recorder.latest.get(uid)
            if seen is None or not (seen.deleted or int(objects.version(seen.object)) >= wanted):
                return True
        return False

    def is_behind(self) -> bool:
        if self.is_unseen():
            return True
        # The answer to a delete has no version to wait for, so ask what is there.
        for kind, namespace in list(self._deletions):
            self._deletions.discard((kind, namespace))
            if self._shows_deleted(kind, namespace):
                self._deletions.add((kind, namespace))
                return True
        return False

    def _shows_deleted(self, kind: str, namespace: str) -> bool:
        shown = [
            obj
            for obj in self._recorder.alive()
            if obj["kind"] == kind and objects.namespace(obj) == namespace and not objects.terminating(obj)
        ]
        there: set[str] = set()
        for api_version in {obj["apiVersion"] for obj in shown}:
            listing = self._api.request("GET", self._api.resource(api_version, kind).path(namespace))
            there |= {objects.uid(obj) for obj in listing["items"] if not objects.terminating(obj)}
        return any(objects.uid(obj) not in there for obj in shown)
