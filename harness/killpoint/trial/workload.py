"""The objects of a job's own files: its set-up, an operator's workload, a gang."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal

from killpoint.base import loop
from killpoint.base.errors import ApiError, UsageError
from killpoint.install import manifests
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import naming
from killpoint.model.events import Given, Root
from killpoint.model.job import BLANKS
from killpoint.testbed.sandbox import Sandbox
from killpoint.testbed.testbed import Testbed
from killpoint.trial import roots
from killpoint.trial.outside import Outside
from killpoint.trial.recorder import Recorder
from killpoint.trial.watch_lag import WatchLag

_RETRY_SECONDS = 0.2


class Workload:
    def __init__(
        self, testbed: Testbed, sandbox: Sandbox, recorder: Recorder, lag: WatchLag, outside: Outside
    ) -> None:
        self._cluster = testbed.cluster
        self._check_cancelled = testbed.check_cancelled
        self._sandbox = sandbox
        self._recorder = recorder
        self._job = recorder.history.job
        self._lag = lag
        self._outside = outside
        self._home = ""  # where the job goes, if not to the trial's namespace
        self.applied: dict[str, Object] = {}  # by UID, the last manifest of each object that was given
        self.blanks = dict.fromkeys(BLANKS, sandbox.name)  # until the subject has its own

    def read(self, path: Path, **blanks: str) -> list[Object]:
        home = {"namespace": self._home} if self._home else {}
        found = manifests.read(path, self.blanks | home | blanks, self._cluster.site.program)
        for obj in found if home else ():
            obj["metadata"] = home | obj["metadata"]
        return found

    def go_where_watched(self) -> None:
        """An installed operator may watch only some namespaces. Objects that name none go to the first."""
        kinds = self.root_kinds
        asked = (r for r in self._recorder.history.requests if r.verb in ("list", "watch"))
        watched = [request.namespace for request in asked if request.kind in kinds]
        if watched and not {"", self._sandbox.name} & set(watched):
            self._cluster.create_namespace(min(watched))
            self._home = min(watched)

    def _roots(self, **blanks: str) -> tuple[list[Object], list[Object]]:
        """Those of an operator's manifest, and its other objects."""
        if not self._job.apply:
            return [], []
        found = self.read(self._job.apply, **blanks)
        chosen = roots.in_manifest(found, self._job.root, str(self._job.apply))
        return chosen, [obj for obj in found if obj not in chosen]

    @property
    def root_kinds(self) -> set[str]:
        return {root["kind"] for root in self._roots()[0]}

    @cached_property
    def moved(self) -> set[str]:
        """Published examples say `namespace: default`. Their objects go to the trial's, unless that fails."""
        if self._recorder.history.profile.is_cluster_wide:
            return set()
        return set(map(objects.namespace, self._roots()[0])) - {"", self._sandbox.name}

    def set_up(self) -> None:
        for path in self._job.setup:
            for obj in self.read(path):
                self.give(obj, path, "setup")

    def submit(self) -> None:
        chosen, others = self._roots()
        for obj in others:
            self.give(obj, self._job.apply, "input")
        for root in chosen:
            self._put_root(root)

    def submit_again(self, old: Object) -> Object:
        root = self.applied.pop(objects.uid(old), None) or self._roots()[0][-1]
        root["metadata"]["name"] = objects.name(old)
        return self._put_root(root)

    def submit_neighbour(self) -> None:
        chosen, others = self._roots(id=naming.neighbour_id(self._sandbox.name))
        for root, own in zip(chosen, self._roots()[0], strict=True):
            if (name := root["metadata"].get("name")) and name == own["metadata"]["name"]:
                root["metadata"]["name"] = f"bystander-{name}"
        shared = self._roots()[1]
        for obj in others:
            self.give(obj, self._job.apply, "input" if obj in shared else "neighbour")
        for root in chosen:
            stored = self.put(root, self._job.apply, is_own=True)
            self._recorder.record(Given(uid=objects.uid(stored), origin="neighbour"))

    def give(self, obj: Object, source: Path | None, origin: Literal["setup", "input", "neighbour"]) -> None:
        self._recorder.record(Given(uid=(uid := objects.uid(self.put(obj, source))), origin=origin))
        self.applied |= {uid: obj} if origin != "neighbour" else {}

    def _put_root(self, root: Object) -> Object:
        stored = self.put(root, self._job.apply, is_own=True)
        self._recorder.record(Root(uid=objects.uid(stored)))
        self.applied[objects.uid(stored)] = root
        return stored

    def put(self, obj: Object, source: Path | None, *, is_own: bool = False) -> Object:
        return self.when_webhook_answers(lambda: self._put(obj, source, is_own=is_own))

    def when_webhook_answers(self, write: Callable[[], Object]) -> Object:
        deadline = time.monotonic() + self._job.times.patience
        while True:
            try:
                return write()
            except ApiError as error:
                if not (error.is_webhook_down and self._job.install and time.monotonic() < deadline):
                    raise
            self._check_cancelled()
            time.sleep(_RETRY_SECONDS)

    def _put(self, obj: Object, source: Path | None, *, is_own: bool) -> Object:
        """Outside the namespace all trials share it, unless its name is this trial's."""
        cluster, home = self._cluster, self._sandbox.name
        try:
            obj = self._sandbox.place(obj, self.moved)
            name, namespace = obj["metadata"].get("name"), objects.namespace(obj)
            if namespace == home:
                stored = cluster.api.apply(obj) if name else cluster.api.create(obj)
            elif is_own or not name or home[2:] in name:
                if namespace and is_own:
                    cluster.create_namespace(namespace)
                    loop.run(self._outside.follow(namespace))
                    for queue in self._sandbox.share_queues(namespace):
                        self._recorder.record(Given(uid=objects.uid(queue), origin="harness"))
                self._outside.expect(obj)
                stored = cluster.create(obj)
                loop.run(self._outside.claim(objects.uid(stored)))
            else:
                if namespace and namespace in map(objects.namespace, self._roots()[0]):
                    cluster.create_namespace(namespace)
                return cluster.provide(obj)
        except ApiError as error:
            if 400 <= error.code < 500 or "typed patch" in str(error):
                advice = ". Give its definition with --crd or --with." if "has no kind" in str(error) else ""
                raise UsageError(
                    f"{source}: the cluster refused its {obj['kind']}: {error}{advice}"
                ) from error
            raise
        self._lag.expect_object(stored)
        return stored
