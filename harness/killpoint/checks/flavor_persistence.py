"""Templates, StatefulSets and pods keep the admitted flavor's selector and tolerations. No pod restarts."""

from killpoint import objects
from killpoint.checks.base import Judgement
from killpoint.history import END, History
from killpoint.objects import Object

NAME = "flavor-persistence"


def admission(history: History) -> Object | None:
    """The first version of a Workload in which it is admitted."""
    return next(
        (
            version.object
            for version in history.versions
            if objects.group_kind(version.object) == "kueue.x-k8s.io/Workload"
            and objects.uid(version.object) not in history.given
            and (version.object.get("status") or {}).get("admission")
        ),
        None,
    )


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
    end, workload, known = history.mark(END), admission(history), history.mark("read-flavors")
    if workload is None:
        return judgement.doubt("no Workload was admitted")
    if end is None or known is None:
        return judgement.doubt("the scenario did not run to its end")
    assignments = workload["status"]["admission"]["podSetAssignments"]
    names = sorted({name for each in assignments for name in (each.get("flavors") or {}).values()})
    flavors = {name: known.detail["flavors"].get(name) or {} for name in names}
    if not any(flavor.get("nodeLabels") or flavor.get("tolerations") for flavor in flavors.values()):
        return judgement.doubt("the admitted flavor has no selector or toleration to keep")

    admitted = int(objects.version(workload))
    removed = {action.uid for action in history.did("delete") + history.did("fail")}
    lives = history.lives()
    # Once a fault has ended the job, its pods are meant to go.
    ended = min(
        (
            action.seen
            for action in history.did("delete") + history.did("fail")
            if action.uid in lives
            and any(history.plays(lives[action.uid][-1].object, role) for role in ("root", "driver"))
        ),
        default=None,
    )
    gone = {
        objects.uid(v.object) for v in history.versions[:ended] if v.deleted or objects.terminating(v.object)
    }
    for uid, life in lives.items():
        last = life[-1].object
        is_member = history.plays(last, "driver") or history.plays(last, "executors")
        is_template = last["kind"] == "StatefulSet" or history.plays(last, "template")
        # A template from before the admission is judged by what it became.
        later = [v.object for v in life if int(objects.version(v.object)) > admitted] or [last]
        templates = [template for template in map(objects.pod_template, later) if template]
        if not (is_member or is_template) or not templates:
            continue
        judgement.examined += 1
        lacks = [_lacking(template["spec"], flavors) for template in templates]
        if any(lacks):
            how = "A later write drops" if not lacks[0] else "It is created without"
            message = f"{how} {next(filter(None, lacks))}, which the admitted flavor {', '.join(names)} sets."
            judgement.fail(last, "flavor-dropped", "loses the admitted flavor", message)
        elif is_member and uid in gone - removed:
            message = "It was deleted while its job was running, and not by the harness."
            judgement.fail(last, "pod-restarted", "is restarted", message)
    if not judgement.examined:
        judgement.doubt("no pod, template or StatefulSet was made after the admission")
    return judgement


def _lacking(spec: Object, flavors: dict[str, Object]) -> str:
    selector, tolerations = spec.get("nodeSelector") or {}, spec.get("tolerations") or []
    missing = []
    for flavor in flavors.values():
        for key, value in (flavor.get("nodeLabels") or {}).items():
            if selector.get(key) != value:
                missing.append(f"the selector {key}={value}")
        for wanted in flavor.get("tolerations") or []:
            if not any(_covers(toleration, wanted) for toleration in tolerations):
                missing.append(f"the toleration of {wanted.get('key')}")
    return " and ".join(missing)


def _covers(toleration: Object, wanted: Object) -> bool:
    return all(toleration.get(key) in (None, "", wanted.get(key)) for key in ("key", "effect")) and (
        toleration.get("operator") == "Exists" or toleration.get("value") == wanted.get("value")
    )
