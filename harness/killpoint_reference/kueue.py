"""Kueue's side of a job. Once admitted it is the Workload, not the queue label, that says where pods go."""

import time
from functools import cache, partial

from killpoint_reference.api import Api, manifest
from killpoint_reference.errors import ApiError, TerminalError
from killpoint_reference.manifests import Placement
from killpoint_reference.objects import Object, label, owned_by, owners

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def find(api: Api, root: Object) -> Object | None:
    """The job's Workload, whether or not the job still has its label."""
    workload = api.get("Workload", _name(root))
    return workload if workload and owners(workload) == [root["metadata"]["uid"]] else None


def request(api: Api, root: Object, pod_sets: list[Object]) -> None:
    spec = {
        "queueName": label(root, QUEUE_LABEL),
        "priority": root["spec"].get("priority", 0),
        "podSets": pod_sets,
    }
    api.ensure(owned_by(root, manifest("Workload", {"name": _name(root)}, spec=spec)))


def admitted(workload: Object | None) -> bool:
    # An evicted Workload stays Admitted until its owner gives the quota back.
    return bool(workload and _condition(workload, "Admitted") and not _condition(workload, "Evicted"))


def placement(api: Api, workload: Object) -> Placement:
    """Each role's own selector, with what its flavors and admission checks add."""
    status = workload["status"]
    selectors = {
        s["name"]: s["template"]["spec"].get("nodeSelector", {}) for s in workload["spec"]["podSets"]
    }
    updates = [u for check in status.get("admissionChecks", []) for u in check.get("podSetUpdates", [])]
    placed, flavor = {}, cache(partial(_flavor, api))
    for assignment in status["admission"]["podSetAssignments"]:
        role = assignment["name"]
        additions = [flavor(name) for name in sorted(set(assignment.get("flavors", {}).values()))]
        placed[role] = _merge(role, selectors[role], additions + [u for u in updates if u["name"] == role])
    return placed


def give_back(api: Api, workload: Object) -> None:
    """Return an evicted Workload's quota. It keeps its place in the queue. Call once no pod runs."""
    eviction = _condition(workload, "Evicted")
    if not eviction or "admission" not in workload["status"]:
        return
    requeue = eviction["reason"] in ("Preempted", "NodeFailures")  # Kueue itself requeues the others
    changes = {
        "QuotaReserved": {"status": "False", "reason": "Pending"},
        "Admitted": {"status": "False", "reason": "NoReservation"},
        "Requeued": {"status": str(requeue), "reason": eviction["reason"]},
    }
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    conditions = [c for c in workload["status"]["conditions"] if c["type"] not in changes]
    conditions += [{**eviction, "type": kind, "lastTransitionTime": now, **c} for kind, c in changes.items()]
    api.patch(workload, {"status": {"admission": None, "conditions": conditions}}, "status")


def _flavor(api: Api, name: str) -> Object:
    if (flavor := api.get("ResourceFlavor", name)) is None:
        raise ApiError(404, f"the admitted ResourceFlavor {name} does not exist")
    spec = flavor.get("spec", {})
    return {"nodeSelector": spec.get("nodeLabels", {}), "tolerations": spec.get("tolerations", [])}


def _merge(role: str, own: Object, additions: list[Object]) -> Object:
    selector = dict(own)
    tolerations: list[Object] = []
    for addition in additions:
        for key, value in addition.get("nodeSelector", {}).items():
            if selector.setdefault(key, value) != value:
                conflict = f"the {role} selects {key}={selector[key]}, but was admitted to {key}={value}"
                raise TerminalError(f"node selector conflict: {conflict}")
        tolerations += [t for t in addition.get("tolerations", []) if t not in tolerations]
    return {"nodeSelector": selector, "tolerations": tolerations}


def _condition(workload: Object, kind: str) -> Object | None:
    conditions = workload.get("status", {}).get("conditions", [])
    return next((c for c in conditions if c["type"] == kind and c["status"] == "True"), None)


def _name(root: Object) -> str:
    return f"{root['kind'].lower()}-{root['metadata']['name']}"
