"""Known bugs, each as an override of the part that had it. Do not copy from this file."""

from typing import NamedTuple

from killpoint_reference import kueue, life_defects, manifests, priority
from killpoint_reference.api import Api
from killpoint_reference.application import Applications
from killpoint_reference.cluster import Clusters
from killpoint_reference.controller import Controller
from killpoint_reference.errors import ApiError
from killpoint_reference.gangs import Gangs
from killpoint_reference.gate import open_gate
from killpoint_reference.manifests import Job, Placement
from killpoint_reference.objects import APP_ID, Object, label, owners, phase, with_role
from killpoint_reference.submit import Submission


class OwnerAddedLater(Submission):
    """Creates some pre-resources before the driver, and adopts them with a second write."""

    early_kinds: tuple[str, ...]

    def early(self) -> list[Object]:
        return [r for r in manifests.pre_resources(self.job) if r["kind"] in self.early_kinds]

    def find(self, resource: Object) -> Object | None:
        return self.api.get(resource["kind"], resource["metadata"]["name"])

    def start(self) -> Object:
        for resource in self.early():
            if not self.find(resource):
                self.api.create(resource)
        return super().start()

    def put(self, resource: Object) -> None:
        found = self.find(resource)
        if found and not owners(found):
            self.api.merge(found, {"metadata": {"ownerReferences": resource["metadata"]["ownerReferences"]}})
        else:
            super().put(resource)


class NoRollback(OwnerAddedLater):
    early_kinds = ("PodGroup", "ConfigMap")

    def roll_back(self) -> Object | None:
        return None


class PodGroupBeforeOwner(OwnerAddedLater):
    early_kinds = ("PodGroup",)

    def roll_back(self) -> Object | None:
        for found in map(self.find, self.early()):
            if found and not owners(found):
                self.api.delete(found)
        return super().roll_back()


class PlaceholdersUntilTimeout(Gangs):
    def release(self, driver: Object) -> None:
        pass


class RecoverInListOrder(Gangs):
    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.first_seen: dict[str, str] = {}

    def originator(self, members: list[Object]) -> Object | None:
        if not members:
            return None
        first = self.first_seen.setdefault(label(members[0], APP_ID), members[0]["metadata"]["name"])
        return next((pod for pod in members if pod["metadata"]["name"] == first), None)


class FlavorsDroppedWithLabel(Controller):
    """Asks the label, not the Workload, whether there are flavors, and applies the answer anew."""

    def placement(self, root: Object, workload: Object | None) -> Placement:
        return super().placement(root, workload if label(root, kueue.QUEUE_LABEL) else None)

    def put(self, resource: Object) -> None:
        found = self.api.get(resource["kind"], resource["metadata"]["name"])
        if found is None:
            super().put(resource)
        elif resource["kind"] == "ConfigMap" and found["data"] != resource["data"]:
            self.api.merge(found, {"data": resource["data"]})
        elif resource["kind"] == "StatefulSet":
            old, new = (each["spec"]["template"]["spec"] for each in (found, resource))
            if dropped := {
                key: None for key in old.get("nodeSelector", {}) if key not in new["nodeSelector"]
            }:
                spec = {"nodeSelector": dropped, "tolerations": new.get("tolerations")}
                self.api.merge(found, {"spec": {"template": {"spec": spec}}})


class ApplicationsDroppingFlavors(FlavorsDroppedWithLabel, Applications):
    pass


class ClustersDroppingFlavors(FlavorsDroppedWithLabel, Clusters):
    pass


class LostReplyTakenForFailure(Submission):
    """Rolls back only a driver that it was told it had made."""

    has_driver = False

    def put(self, resource: Object) -> None:
        self.has_driver = True
        super().put(resource)

    def roll_back(self) -> Object | None:
        return super().roll_back() if self.has_driver else None


class OwnObjectInTheWay(Applications):
    def put(self, resource: Object) -> None:
        self.api.create(resource)


class DriverSubmittedAgain(Applications):
    """Lets the driver run before the status says so, and takes one that it finds for a leftover."""

    def create(self, root: Object, job: Job) -> Object:
        self.stop(root, self.api.items("Pod", f"{APP_ID}={job.name}"))
        record = super().create(root, job)
        for driver in with_role(self.api.items("Pod", f"{APP_ID}={job.name}"), "driver"):
            open_gate(self.api, driver)
        return record


class QuotaKeptAfterFinish(Applications):
    def release(self, workload: Object) -> None:
        pass


class FailedReadTakenForAbsence(Applications):
    """Takes a job whose Workload it cannot read for one that has left the queue, and tidies up."""

    def workload(self, root: Object) -> Object | None:
        try:
            return super().workload(root)
        except ApiError:
            if phase(root) == "Running":
                self.set_phase(root, "Running", "started", admitted=False)
                self.api.delete_all("Workload", "")
            raise


class FinalizersOverwritten(Applications):
    def finalize(self, root: Object) -> None:
        if priority.FINALIZER in root["metadata"].get("finalizers", []):
            super().finalize(root | {"metadata": root["metadata"] | {"finalizers": [priority.FINALIZER]}})


class FinalizerWaitsForWhatIsGone(Applications):
    def finalize(self, root: Object) -> None:
        if self.api.get("PriorityClass", priority.class_name(root) or "none"):
            super().finalize(root)


class Parts(NamedTuple):
    """The program's classes. The defaults are the correct ones."""

    summary: str = ""
    submission: type[Submission] = Submission
    gangs: type[Gangs] = Gangs
    controllers: tuple[type[Controller], ...] = (Applications, Clusters)


DEFECTS = {
    "no-rollback": Parts(
        "SPARK-37331: ownerless pre-resources come first, and are kept when a write is refused",
        submission=NoRollback,
    ),
    "podgroup-before-owner": Parts(
        "SPARK-59725: the PodGroup is created with no owner and adopted by a second write",
        submission=PodGroupBeforeOwner,
    ),
    "placeholders-until-timeout": Parts(
        "YUNIKORN-588: a failed driver's placeholders stay until they time out",
        gangs=PlaceholdersUntilTimeout,
    ),
    "recover-in-list-order": Parts(
        "YUNIKORN-1217: the first pod listed defines the gang, even if it is an executor",
        gangs=RecoverInListOrder,
    ),
    "flavors-dropped-with-label": Parts(
        "SPARK-59769: a start repeated after the queue label has gone drops the admitted flavors",
        controllers=(ApplicationsDroppingFlavors, ClustersDroppingFlavors),
    ),
    "lost-reply-taken-for-failure": Parts(
        "dagster#14389: a driver that was stored, though the answer was an error, is not rolled back",
        submission=LostReplyTakenForFailure,
    ),
    "own-object-in-the-way": Parts(
        "dask-kubernetes#940: a start that is repeated meets its own template, and gets 409 for ever",
        controllers=(OwnObjectInTheWay, Clusters),
    ),
    "driver-submitted-again": Parts(
        "kubeflow/spark-operator#2788: after a kill before the status write, the driver runs a second time",
        controllers=(DriverSubmittedAgain, Clusters),
    ),
    "quota-kept-after-finish": Parts(
        "kuberay#4473: a job that has ended keeps its reservation",
        controllers=(QuotaKeptAfterFinish, Clusters),
    ),
    "failed-read-taken-for-absence": Parts(
        "SPARK-59680: a read fails, and a running job's quota is released",
        controllers=(FailedReadTakenForAbsence, Clusters),
    ),
    "finalizer-stuck": Parts(
        "as kuberay#4773: the finalizer stays if what it guards has already gone",
        controllers=(FinalizerWaitsForWhatIsGone, Clusters),
    ),
    "finalizers-overwritten": Parts(
        "the operator removes its finalizer by emptying the list",
        controllers=(FinalizersOverwritten, Clusters),
    ),
    "size-recorded-first": Parts(
        "rabbitmq/cluster-operator#782: a crash in the middle of a resize leaves the old size for good",
        controllers=(Applications, life_defects.SizeRecordedFirst),
    ),
    "made-again-while-deleted": Parts(
        "as ai-dynamo/dynamo#8204: the driver is made again while its owner is being deleted",
        controllers=(life_defects.MadeAgainWhileDeleted, Clusters),
    ),
    "finalizer-needs-new-object": Parts(
        "kuberay#3388: the finalizer makes an object, which a namespace that is being deleted refuses",
        controllers=(life_defects.FinalizerNeedsNewObject, Clusters),
    ),
    "run-again-once-tidied": Parts(
        "kubeflow/trainer#2981: a job runs again once its finished driver has been tidied away",
        controllers=(life_defects.RunAgainOnceTidied, Clusters),
    ),
    "loss-missed-while-down": Parts(
        "Twingate/kubernetes-operator#161: a driver that is lost while the operator is down is never missed",
        controllers=(life_defects.LossMissedWhileDown, Clusters),
    ),
    "stale-view-trusted": Parts(
        "as pravega/zookeeper-operator#312: a stale view of the job makes it delete a live driver",
        controllers=(life_defects.StaleViewTrusted, Clusters),
    ),
}
