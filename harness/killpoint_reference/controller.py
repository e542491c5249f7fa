"""The life that both kinds share.

    (new) or Queued ──▶ Running ──▶ Succeeded or Failed
             ▲             │ evicted, or resized under Kueue
             └─ Stopping ◀─┘

A phase is written before what cannot be undone, so a restarted operator knows what it had decided.
"""

from abc import ABC, abstractmethod

from killpoint_reference import kueue, manifests, priority
from killpoint_reference.api import Api
from killpoint_reference.errors import ApiError, TerminalError
from killpoint_reference.gangs import Gangs
from killpoint_reference.manifests import Job, Placement
from killpoint_reference.objects import Object, deleting, ended, label, phase, with_role


class Controller(ABC):
    kind: str
    roles: tuple[str, str]  # the one pod that leads, and the many

    def __init__(self, api: Api, gangs: Gangs) -> None:
        self.api = api
        self.gangs = gangs

    @abstractmethod
    def job(self, root: Object) -> Job: ...

    @abstractmethod
    def create(self, root: Object, job: Job) -> Object:
        """Make whatever is missing, and return what the status should record."""

    @abstractmethod
    def tend(self, root: Object, pods: list[Object]) -> None:
        """Look after a running job."""

    @abstractmethod
    def stop(self, root: Object, pods: list[Object]) -> None:
        """Delete all that runs or carries a placement."""

    def roots(self) -> list[Object]:
        """As they are now. A cached list could be from before what we have already done."""
        return self.api.items(self.kind)

    def outcome(self, root: Object, pods: list[Object]) -> tuple[str, str] | None:
        """The last phase and its reason, if the job has ended."""
        return None

    def wind_up(self, root: Object, pods: list[Object]) -> None:
        self.stop(root, pods)

    def reconcile(self, root: Object, pods: list[Object]) -> None:
        """Take the next step. Each write to the root or a pod wakes the operator for the one after."""
        if deleting(root):
            self.finalize(root)
            return
        pods = with_role(pods, *self.roles)
        idle = all(map(ended, pods))
        workload = self.workload(root)
        if ended(root):
            self.wind_up(root, pods)
            if idle and workload:
                self.release(workload)
        elif phase(root) == "Stopping":
            self.stop(root, pods)
            if not pods:
                self.set_phase(root, "Queued", "evicted")
        elif phase(root) != "Running":
            self.start(root, workload, pods)
        elif outcome := self.outcome(root, pods):
            self.set_phase(root, *outcome)
        elif root["status"].get("admitted") and not self.has_quota(root, workload):
            self.set_phase(root, "Stopping", "evicted")
        else:
            self.tend(root, pods)

    def start(self, root: Object, workload: Object | None, pods: list[Object]) -> None:
        if not self.has_quota(root, workload) and (workload or label(root, kueue.QUEUE_LABEL)):
            self.stop(root, pods)  # an eviction may have cut an earlier start short
            if not pods:
                self.wait_in_queue(root, workload)
            return
        try:
            record = self.create(root, self.job(root)._replace(placement=self.placement(root, workload)))
        except (TerminalError, ApiError) as error:
            if isinstance(error, ApiError) and error.code != 422:  # an invalid manifest stays invalid
                raise
            self.set_phase(root, "Failed", str(error))
        else:
            self.set_phase(root, "Running", "started", admitted=workload is not None, **record)

    def has_quota(self, root: Object, workload: Object | None) -> bool:
        return workload is not None and kueue.admitted(workload) and self.is_sized_for(root, workload)

    def is_sized_for(self, root: Object, workload: Object) -> bool:
        return bool(workload["spec"]["podSets"][-1]["count"] == self.job(root).replicas)

    def wait_in_queue(self, root: Object, workload: Object | None) -> None:
        if workload is None:
            job = self.job(root)._replace(placement=self.placement(root, None), priority_class=None)
            pod_sets = [
                {"name": role, "count": count, "template": manifests.pod_template(job, role)}
                for role, count in zip(self.roles, (1, job.replicas), strict=True)
            ]
            kueue.request(self.api, root, pod_sets)
        elif not self.is_sized_for(root, workload):
            self.api.delete(workload)
        elif workload["spec"].get("queueName") != label(root, kueue.QUEUE_LABEL):
            self.api.delete(workload, if_unchanged=True)  # unless it was admitted this very moment
        else:
            kueue.give_back(self.api, workload)

    def placement(self, root: Object, workload: Object | None) -> Placement:
        if workload:
            return kueue.placement(self.api, workload)
        return {role: {"nodeSelector": root["spec"].get("nodeSelector", {})} for role in self.roles}

    def workload(self, root: Object) -> Object | None:
        started_outside = root.get("status", {}).get("admitted") is False
        return None if started_outside else kueue.find(self.api, root)

    def release(self, workload: Object) -> None:
        self.api.delete(workload)

    def finalize(self, root: Object) -> None:
        priority.finalize(self.api, root)  # all else has an owner

    def put(self, resource: Object) -> None:
        self.api.ensure(resource)

    def set_phase(self, root: Object, new: str, message: str, **record: object) -> None:
        self.api.patch(root, {"status": {"phase": new, "message": message, **record}}, "status")
