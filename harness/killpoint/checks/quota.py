"""The check `quota`."""

from killpoint.checks import garbage_collection
from killpoint.checks.base import Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import outcomes, owners, reservations
from killpoint.model.history import History, State
from killpoint.model.reservations import POD_GROUP, QUEUE_LABEL, WORKLOAD

_ROUNDING = 1e-6


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    ever = [version.object for life in history.lives().values() for version in life]
    judgement.examined = len(
        {
            objects.uid(obj)
            for obj in ever
            if objects.group_kind(obj) in (WORKLOAD, POD_GROUP)
            or history.plays(obj, "placeholders")
            or (objects.is_pod(obj) and obj["spec"].get("schedulerName") in history.schedulers)
        }
    )
    if not judgement.examined:
        return judgement.skip("nothing asked a batch scheduler for capacity")
    if not (end := history.mark(e.END)):
        return judgement.inconclusive("the scenario did not run to its end")

    for mark in history.compared_marks():
        _kept(judgement, history.state(mark.seen), mark.waited)
        _uncounted(judgement, history.state(mark.seen))
    _evictions(judgement)
    if history.of(e.RootsDeleted):
        # It has the leak's own cause, so that the two are one finding.
        state = history.state(end.seen)
        leaks = garbage_collection.leaks(history, state)
        for obj in reservations.holders(history, {objects.uid(leak): leak for leak in leaks}):
            cause, why = garbage_collection.explain(history, owners.Graph(history, state), obj)
            judgement.fail(obj, cause, why, summary="keeps its quota after the job is gone")
    firsts = {(violation.alias, violation.cause): violation for violation in reversed(judgement.violations)}
    judgement.violations = list(reversed(firsts.values()))
    return None


def _outstanding(judgement: Judgement, now: Moment) -> None:
    history = judgement.history
    if e.is_compared(now.phase) and (history.schedulers or history.job.roles.placeholders):
        for obj in idle_holders(history, now.state, or_about_to=True):
            judgement.fail(obj, "kept-after-end", "")
        _uncounted(judgement, now.state)


def idle_holders(history: History, state: State, *, or_about_to: bool = False) -> list[Object]:
    """What holds capacity for a job that is over, though its root is kept."""
    graph = owners.Graph(history, state)
    roots = [root for root in history.with_role(state, "root") if not objects.terminating(root)]
    if not any(_is_over(history, root) for root in roots) or graph.live_pods():
        return []
    return reservations.holders(history, state, or_about_to=or_about_to)


def _is_over(history: History, root: Object) -> bool:
    """Where its status does not say, it is once killpoint has ended its pods. A later root is a new job."""
    if outcomes.reports(root):
        return outcomes.ended(root)
    made_again = [each.at for each in history.of(e.RootReplaced) if each.uid == objects.uid(root)]
    return any(began.at > max(made_again, default=0) for began in history.of(e.FinishBegan))


def _kept(judgement: Judgement, state: State, waited: float) -> None:
    history = judgement.history
    message = f"The job had ended and none of its pods was left, yet it held on for {waited:.2g} s."
    if any(probe.phase == e.FINISHED and not probe.admitted for probe in history.of(e.Probed)):
        message += " A second job that needs the whole queue did not start."
    for obj in idle_holders(history, state):
        if objects.uid(obj) in owners.Graph(history, state).doomed():
            judgement.inconclusive(f"{objects.label(obj)} is due for collection, but still held its quota")
        else:
            judgement.fail(obj, "kept-after-end", message)


def _uncounted(judgement: Judgement, state: State) -> None:
    history = judgement.history
    graph = owners.Graph(history, state)
    running = [pod for pod in graph.live_pods() if objects.is_bound(pod)]
    if not history.job.is_operator:  # a client need not count a pod that it was told is somebody else's
        disowned = {uid for uid, request in history.made().items() if request.refused == 409}
        running = [pod for pod in running if objects.uid(pod) not in disowned]
    _uncounted_by_kueue(judgement, state, running)
    groups = {objects.name(obj) for obj in state.values() if objects.group_kind(obj) == POD_GROUP}
    drivers = history.with_role(state, "driver")
    queued = {pod["spec"].get("schedulerName") for pod in drivers} & history.schedulers.keys()
    for pod in running:
        scheduler, group = pod["spec"].get("schedulerName"), reservations.pod_group(pod)
        if scheduler == "volcano" and group and group not in groups and _was_ours(history, group):
            judgement.fail(pod, "uncounted", f"Its PodGroup {group} is gone.")
        elif queued and scheduler not in queued and history.plays(pod, "executors"):
            message = f"Its driver is counted by {min(queued)}, and it was placed by {scheduler}."
            judgement.fail(pod, "uncounted", message)


def _was_ours(history: History, group: str) -> bool:
    return any(
        objects.group_kind(life[0].object) == POD_GROUP and objects.name(life[0].object) == group
        for life in history.lives().values()
    )


def _uncounted_by_kueue(judgement: Judgement, state: State, running: list[Object]) -> None:
    history = judgement.history
    lives = history.lives()
    versions = (version.object for life in lives.values() for version in life)
    ever = [int(objects.version(obj)) for obj in versions if reservations.is_reserved(obj)]
    roots = history.with_role(state, "root")
    if not ever or not roots:
        return
    if not any(QUEUE_LABEL in objects.labels(root) for root in roots):
        # A job that has left the queue may start afresh outside it. What started inside has to stay counted.
        born = {uid: int(objects.version(life[0].object)) for uid, life in lives.items()}
        running = [pod for pod in running if born[objects.uid(pod)] < max(ever)]
    asked = sum(map(reservations.cores_asked, running))
    reserved = sum(reservations.cores_reserved(w) for w in state.values() if reservations.is_reserved(w))
    if asked > reserved + _ROUNDING:
        message = f"Its {len(running)} running pods ask for {asked:g} CPU, and Kueue counts {reserved:g}."
        judgement.fail(roots[-1], "uncounted", message, summary="runs pods that Kueue does not count")


def _evictions(judgement: Judgement) -> None:
    history = judgement.history
    lives = history.lives()
    for ending in history.of(e.EvictionEnded):
        life = lives.get(ending.uid, [])
        if not ending.yielded and (workload := history.state(ending.seen).get(ending.uid)):
            if reservations.is_reserved(workload):
                message = "The job that preempted it never got the quota."
                judgement.fail(workload, "kept-after-eviction", message)
            continue
        # In etcd's order: a quota that is given back too early leaves no trace in the end state.
        for write in (w for w in history.writes() if w.uid == ending.uid and w.resource_version):
            after = [v for v in life if objects.version(v.object) == write.resource_version]
            if not after or (reservations.is_reserved(after[0].object) and not after[0].deleted):
                continue
            before = {uid: obj for uid, obj in history.before(write).items() if uid in lives}
            workload = before.get(ending.uid)
            if workload and reservations.is_reserved(workload) and objects.holds(workload, "Evicted"):
                for pod in list(filter(objects.is_bound, owners.Graph(history, before).live_pods()))[:1]:
                    message = f"{objects.label(pod)} was still running, and was not being deleted."
                    judgement.fail(workload, "uncounted", message, summary="gives its quota back too early")


CHECK = Check(
    name="quota",
    rule="Reserved capacity matches live work: none is kept once the job is over, and no pod runs uncounted.",
    premise="Something asked a batch scheduler for capacity.",
    causes={
        "kept-after-end": Cause("keeps its quota after the job has ended", "Capacity is held for no work."),
        "kept-after-eviction": Cause(
            "keeps its quota when it is evicted", "It never yields to a preemption."
        ),
        "uncounted": Cause("runs uncounted", "Pods run that their scheduler does not count."),
    },
    judge=_judge,
    outstanding=_outstanding,
    order=6,
)
