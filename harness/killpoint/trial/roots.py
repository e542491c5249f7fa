"""Which object is the root of a job."""

from collections.abc import Sequence

from killpoint.base.errors import UsageError
from killpoint.kube import objects
from killpoint.kube.objects import Object


def choose(candidates: Sequence[Object], kind: str | None, source: str) -> Object:
    """The root among what a clean run made or a manifest holds. `source` says which, for errors."""
    ownerless = [obj for obj in candidates if not objects.owners(obj)]
    kinds = ", ".join(dict.fromkeys(obj["kind"] for obj in candidates))
    if kind:
        for obj in (*ownerless, *candidates):
            if kind.lower() in (obj["kind"].lower(), obj["kind"].lower() + "s"):
                return obj
        raise UsageError(f"--root {kind}: {source} no {kind}, only: {kinds}")
    workloads = [obj for obj in ownerless if objects.is_workload(obj)]
    if len(workloads) == 1:
        return workloads[0]
    found = f"{len(workloads)} ownerless workloads" if workloads else "no ownerless workload"
    raise UsageError(
        f"which object does a user delete to be rid of the job? {source[0].upper()}{source[1:]} {found}. "
        f"Name its kind with --root, from: {kinds}"
    )
