"""Capacity that a scheduler has set aside for a job, as the job's objects show it."""

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History, State

WORKLOAD = "kueue.x-k8s.io/Workload"
POD_GROUP = "scheduling.volcano.sh/PodGroup"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def is_reserved(obj: Object) -> bool:
    """A Workload that has quota. It keeps it through an eviction, until its owner gives it back."""
    has_admission = objects.group_kind(obj) == WORKLOAD and (obj.get("status") or {}).get("admission")
    return bool(has_admission) and not objects.holds(obj, "Finished")


def holders(history: History, state: State, *, or_about_to: bool = False) -> list[Object]:
    """Workloads, PodGroups and placeholders. Volcano takes a moment to put a group back in the queue."""
    phases = ("Inqueue", "Running", "Pending") if or_about_to else ("Inqueue",)
    return [
        obj
        for obj in state.values()
        if is_reserved(obj)
        or (
            objects.group_kind(obj) == POD_GROUP
            and obj["spec"].get("minResources")
            and objects.phase(obj) in phases
        )
        or (history.plays(obj, "placeholders") and not objects.finished(obj))
    ]


def pod_group(pod: Object) -> str:
    return objects.annotations(pod).get("scheduling.k8s.io/group-name", "")


def _cores(quantity: object) -> float:
    # The whole package takes half a second to import, and only jobs with Kueue get here.
    from kubernetes.utils import parse_quantity

    return float(parse_quantity(quantity or 0))


def cores_asked(pod: Object) -> float:
    return sum(
        _cores((c.get("resources", {}).get("requests") or {}).get("cpu")) for c in pod["spec"]["containers"]
    )


def cores_reserved(workload: Object) -> float:
    assignments = workload["status"]["admission"]["podSetAssignments"]
    return sum(_cores((each.get("resourceUsage") or {}).get("cpu")) for each in assignments)
