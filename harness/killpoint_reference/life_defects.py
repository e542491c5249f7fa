"""Known bugs of a job's later life: updates, deletions, its end and stale views. Do not copy from here."""

import contextlib

from killpoint_reference import manifests, priority
from killpoint_reference.api import Api, manifest
from killpoint_reference.application import Applications
from killpoint_reference.cluster import Clusters
from killpoint_reference.errors import ApiError
from killpoint_reference.gangs import Gangs
from killpoint_reference.manifests import Job
from killpoint_reference.objects import APP_ID, Object, deleting, ended, owned_by, with_role


class SizeRecordedFirst(Clusters):
    """Notes a new size, and applies it only in the pass that has noted it."""

    def tend(self, root: Object, pods: list[Object]) -> None:
        if root["status"]["message"] != (size := f"{root['spec']['workers']} workers"):
            self.set_phase(root, "Running", size)
            super().tend(root, pods)


class MadeAgainWhileDeleted(Applications):
    """Lets the collector finish first, and makes sure of its driver once more before it lets the root go."""

    def finalize(self, root: Object) -> None:
        finalizers = root["metadata"].get("finalizers", [])
        if "foregroundDeletion" in finalizers:
            return
        if priority.FINALIZER in finalizers:
            with contextlib.suppress(ApiError):
                self.put(owned_by(root, manifests.driver(self.job(root))))
        super().finalize(root)


class FinalizerNeedsNewObject(Applications):
    def finalize(self, root: Object) -> None:
        if priority.FINALIZER in root["metadata"].get("finalizers", []):
            self.put(owned_by(root, manifest("ConfigMap", {"name": f"{root['metadata']['name']}-clean-up"})))
        super().finalize(root)


class RunAgainOnceTidied(Applications):
    """Asks the pods, and not the status, whether the job has run."""

    def reconcile(self, root: Object, pods: list[Object]) -> None:
        if ended(root) and not (deleting(root) or with_role(pods, "driver")):
            self.start(root, self.workload(root), [])
        else:
            super().reconcile(root, pods)


class LossMissedWhileDown(Applications):
    """Misses a driver only if this process has made it or seen it."""

    def __init__(self, api: Api, gangs: Gangs) -> None:
        super().__init__(api, gangs)
        self.seen: set[str] = set()

    def create(self, root: Object, job: Job) -> Object:
        self.seen.add((record := super().create(root, job))["driverUID"])
        return record

    def outcome(self, root: Object, pods: list[Object]) -> tuple[str, str] | None:
        self.seen |= {pod["metadata"]["uid"] for pod in pods}
        return super().outcome(root, pods) if root["status"].get("driverUID") in self.seen else None


class StaleViewTrusted(Applications):
    """Removes a driver that the status does not record, which is safe only if that status is current."""

    def roots(self) -> list[Object]:
        return self.api.items(self.kind, version="0")

    def create(self, root: Object, job: Job) -> Object:
        self.stop(root, self.api.items("Pod", f"{APP_ID}={job.name}"))
        return super().create(root, job)
