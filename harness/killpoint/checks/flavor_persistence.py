"""Templates, StatefulSets and pods keep the admitted flavor's selector and tolerations. No pod restarts."""

from bisect import bisect_left

from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import outcomes, steps
from killpoint.model.history import END, SETTLED, History
from killpoint.model.reservations import WORKLOAD, is_reserved

NAME = "flavor-persistence"


def admission(history: History) -> Object | None:
    """The first version of a Workload in which it is admitted."""
    return next(
        (
            version.object
            for version in history.versions
            if objects.group_kind(version.object) == WORKLOAD
            and objects.uid(version.object) not in history.given
            and (version.object.get("status") or {}).get("admission")
        ),
        None,
    )


def _flavors(history: History) -> dict[str, Object]:
    """By name, the admitted flavors that set something."""
    workload, known = admission(history), history.mark("read-flavors")
    if workload is None or known is None:
        return {}
    assignments = workload["status"]["admission"]["podSetAssignments"]
    names = sorted({name for each in assignments for name in (each.get("flavors") or {}).values()})
    flavors = {name: known.detail["flavors"].get(name) or {} for name in names}
    return {name: f for name, f in flavors.items() if f.get("nodeLabels") or f.get("tolerations")}


def placed(history: History) -> list[str]:
    """The aliases of the pods and templates that ever carry the admitted flavor."""
    flavors = _flavors(history)
    return sorted(
        {
            steps.base(history.alias(life[0].object))
            for life in (history.lives().values() if flavors else ())
            if any(
                t and not _lacking(t["spec"], flavors) for t in (objects.pod_template(v.object) for v in life)
            )
        }
    )


def _turns(history: History) -> list[int]:
    """The resourceVersions at which an admission begins and ends, in turn.

    Only an eviction or the root's deletion ends one: a subject cannot shed a flavor by dropping its Workload.
    """
    events = []
    for uid, life in history.lives().items():
        for version in life:
            obj, number = version.object, int(objects.version(version.object))
            is_going = version.deleted or objects.terminating(obj)
            is_evicted = objects.group_kind(obj) == WORKLOAD and objects.holds(obj, "Evicted")
            if is_evicted or (is_going and uid in history.roots):
                events.append((number, False))
            elif is_reserved(obj) and not is_going:
                events.append((number, True))
    turns: list[int] = []
    for number, begins in sorted(events):
        if begins != len(turns) % 2:
            turns.append(number)
    return turns


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
    # A scenario that is about flavors needs them. A job's plain life is judged where it has any.
    unmet = judgement.moot if history.did("delete-root") else judgement.doubt
    if admission(history) is None:
        return unmet("no Workload was admitted")
    if history.mark(END) is None or history.mark("read-flavors") is None:
        return judgement.doubt("the scenario did not run to its end")
    if not (flavors := _flavors(history)):
        return unmet("the admitted flavor has no selector or toleration to keep")

    turns, restarted = _turns(history), _restarted(history)
    has_roles = "flavors" in history.job.features
    carriers = history.baseline.placed if history.baseline else placed(history)
    for uid, life in history.lives().items():
        last = life[-1].object
        is_member = has_roles and (history.plays(last, "driver") or history.plays(last, "executors"))
        is_template = has_roles and (last["kind"] == "StatefulSet" or history.plays(last, "template"))
        if not (is_member or is_template or (not has_roles and steps.base(history.alias(last)) in carriers)):
            continue
        places = [bisect_left(turns, int(objects.version(version.object))) for version in life]
        later = [version.object for version, place in zip(life, places, strict=True) if place % 2]
        if not places[0] and has_roles:  # one from before the admission is judged by what it became
            later = later or [last]
        templates = [t for t in map(objects.pod_template, later) if t and not _awaits_kueue(t)]
        lacks = [_lacking(template["spec"], flavors) for template in templates]
        while lacks and lacks[0] and not places[0] % 2 and not (has_roles and not places[0]):
            del lacks[0]  # it is older than this admission, and has yet to be given the flavor
        if not lacks:
            continue
        judgement.examined += 1
        if any(lacks):
            how = "A later write drops" if not lacks[0] else "It is created without"
            message = (
                f"{how} {next(filter(None, lacks))}, which the admitted flavor {', '.join(flavors)} sets."
            )
            judgement.fail(last, "flavor-dropped", "loses the admitted flavor", message)
        elif is_member and uid in restarted:
            message = "It was deleted while its job was running, and not by the harness."
            judgement.fail(last, "pod-restarted", "is restarted", message)
    return (
        judgement
        if judgement.examined
        else unmet("no pod, template or StatefulSet was made after the admission")
    )


def _restarted(history: History) -> set[str]:
    """The objects that went while the job ran. Once the harness has ended it, its pods are meant to go."""
    lives = history.lives()
    blows = [action for action in history.actions if action.what in ("delete", "fail", "complete", "evict")]
    ended = min(
        (
            action.seen
            for action in blows
            if action.what == "evict"
            or (
                action.uid in lives
                and any(
                    history.plays(lives[action.uid][-1].object, r) for r in ("root", "driver", "finisher")
                )
            )
        ),
        default=None,
    )
    if history.job.cleanup and (settled := history.mark(SETTLED)):
        ended = min(settled.seen, ended or settled.seen)
    versions = history.versions[:ended]
    gave_up = any(objects.uid(v.object) in history.roots and outcomes.failure(v.object) for v in versions)
    gave_up |= not history.job.is_operator and any(exit.code > 0 for exit in history.exits)
    gone = {objects.uid(v.object) for v in versions if v.deleted or objects.terminating(v.object)}
    return set() if gave_up and history.did("delete-root") else gone - {action.uid for action in blows}


def _awaits_kueue(template: Object) -> bool:
    return any(gate["name"].startswith("kueue.") for gate in template["spec"].get("schedulingGates") or ())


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
