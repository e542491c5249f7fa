"""Capacity that a scheduler has set aside for a job, as the job's objects show it."""

import re

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History, State

WORKLOAD = "kueue.x-k8s.io/Workload"
POD_GROUP = "scheduling.volcano.sh/PodGroup"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_SUFFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3}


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
    match = re.fullmatch(r"([\d.]+(?:e-?\d+)?)([numk]?)", str(quantity))
    return float(match[1]) * _SUFFIXES[match[2]] if match else 0


def cores_asked(pod: Object) -> float:
    return sum(
        _cores((c.get("resources", {}).get("requests") or {}).get("cpu")) for c in pod["spec"]["containers"]
    )


def cores_reserved(workload: Object) -> float:
    assignments = workload["status"]["admission"]["podSetAssignments"]
    return sum(_cores((each.get("resourceUsage") or {}).get("cpu")) for each in assignments)
