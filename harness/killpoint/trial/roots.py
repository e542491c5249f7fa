"""Which objects are the roots of a job."""

from collections.abc import Sequence

from killpoint.base.errors import UsageError
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import naming
from killpoint.model.history import History


def _is_of(obj: Object, kind: str) -> bool:
    return kind.lower() in (obj["kind"].lower(), obj["kind"].lower() + "s")


def _choose(candidates: Sequence[Object], kinds: Sequence[str], source: str) -> list[Object]:
    ownerless = [obj for obj in candidates if not objects.owners(obj)]
    there = ", ".join(dict.fromkeys(obj["kind"] for obj in candidates))
    chosen = []
    for kind in kinds:
        found = [obj for obj in ownerless if _is_of(obj, kind)] or [o for o in candidates if _is_of(o, kind)][
            :1
        ]
        if not found:
            raise UsageError(f"--root {kind}: {source} no {kind}, only: {there}")
        chosen += [obj for obj in found if obj not in chosen]
    workloads = [obj for obj in ownerless if objects.is_workload(obj)]
    if kinds or len(workloads) == 1:
        return chosen or workloads
    count = f"{len(workloads)} ownerless workloads" if workloads else "no ownerless workload"
    raise UsageError(
        f"which object does a user delete to be rid of the job? {source[0].upper()}{source[1:]} {count}. "
        f"Name its kind with --root, from: {there}"
    )


def in_manifest(found: Sequence[Object], kinds: Sequence[str], source: str) -> list[Object]:
    """Of an operator's workload. A kind that it lacks may be one that the operator makes."""
    if len(found) == 1 and not kinds:
        return list(found)
    held = [kind for kind in kinds if any(_is_of(obj, kind) for obj in found)]
    return _choose(found, held or kinds, f"{source} holds")


def is_expected(history: History, alias: str) -> bool:
    """Whether it is a root of the clean run's, or one more like it, as after a rerun."""
    roots = history.profile.roots
    is_planned = any(step.alias == alias and not step.behind for step in history.plan)
    is_alike = naming.base(alias) in map(naming.base, roots)
    return bool(history.plan) and (alias in roots or (is_alike and not is_planned))


def further(history: History) -> list[Object]:
    """The roots among what the subject has made that are not yet known to be."""
    job, lives = history.job, history.all_lives()
    versions = [lives[uid][-1] for uid in history.made() if uid in lives and uid not in history.roots]
    made = [v.object for v in versions if history.given().get(objects.uid(v.object)) != "neighbour"]
    if history.plan or history.roots:
        # One that the clean run gives an owner is no root, but a leak in the making.
        dependents = {naming.base(step.alias) for step in history.plan if step.creates and not step.behind}
        return [
            obj
            for obj in made
            if not objects.owners(obj) and any(_is_of(obj, kind) for kind in job.root)
            if naming.base(history.alias(obj)) not in dependents
        ]
    if job.cleanup and not job.root:
        return []
    kept = [o for o in made if not (lives[objects.uid(o)][-1].deleted or objects.terminating(o))]
    try:  # a pod that the subject has deleted again is the root only if nothing else can be
        return _choose(made if job.root else kept, job.root, "the clean run made")
    except UsageError:
        return _choose(made, job.root, "the clean run made")
