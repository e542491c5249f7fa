"""Reserved capacity matches live work: none is kept once the job is over, and no pod runs uncounted."""

from killpoint.checks import garbage_collection
from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import outcomes, owners, reservations
from killpoint.model.history import END, FINISHED, SETTLED, History, State
from killpoint.model.reservations import POD_GROUP, QUEUE_LABEL, WORKLOAD

NAME = "quota"
KEPT = "kept-after-end"
_ROUNDING = 1e-6


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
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
        return judgement.moot("nothing asked a batch scheduler for capacity")
    end = history.mark(END)
    if end is None:
        return judgement.doubt("the scenario did not run to its end")

    for mark in filter(None, map(history.mark, (SETTLED, FINISHED))):
        judge_rest(judgement, history.state(mark.seen))
    _evictions(judgement)
    if history.did("delete-root"):
        # It has the leak's own cause, so that the two are one finding.
        state = history.state(end.seen)
        leaks = garbage_collection.leaks(history, state)
        for obj in reservations.holders(history, {objects.uid(leak): leak for leak in leaks}):
            cause, why = garbage_collection.cause(history, owners.Graph(history, state), obj)
            judgement.fail(obj, cause, "keeps its quota after the job is gone", why)
    judgement.violations = list({(v.alias, v.cause): v for v in reversed(judgement.violations)}.values())[
        ::-1
    ]
    return judgement


def idle_holders(history: History, state: State, *, or_about_to: bool = False) -> list[Object]:
    """What holds capacity for a job that is over, though its root is kept."""
    graph = owners.Graph(history, state)
    roots = [root for root in history.cast(state, "root") if not objects.terminating(root)]
    finished = history.did("finish")
    is_over = any(outcomes.ended(root) if outcomes.reports(root) else finished for root in roots)
    if not is_over or graph.live_pods():
        return []
    return reservations.holders(history, state, or_about_to=or_about_to)


def judge_rest(judgement: Judgement, state: State) -> Judgement:
    history = judgement.history
    graph = owners.Graph(history, state)
    blocked = [p.detail for p in history.did("probe-finished") if not p.detail["admitted"]]
    harm = " A second job that needs the whole queue did not start." * bool(blocked)
    doomed = graph.doomed()
    for obj in idle_holders(history, state):
        if objects.uid(obj) in doomed:
            judgement.doubt(f"{objects.label(obj)} is due for collection, but still held its quota")
        else:
            message = (
                f"The job had ended and none of its pods was left, yet it held on for {history.settle:g} s."
            )
            judgement.fail(obj, KEPT, "keeps its quota after the job has ended", message + harm)

    running = [pod for pod in graph.live_pods() if objects.is_bound(pod)]
    if not history.job.is_operator:  # a client need not count a pod that it was told is somebody else's
        disowned = {uid for uid, request in history.made().items() if request.refused == 409}
        running = [pod for pod in running if objects.uid(pod) not in disowned]
    _uncounted_by_kueue(judgement, state, running)
    groups = {objects.name(obj) for obj in state.values() if objects.group_kind(obj) == POD_GROUP}
    queued = {pod["spec"].get("schedulerName") for pod in history.cast(state, "driver")} & set(
        history.schedulers
    )
    for pod in running:
        scheduler, group = pod["spec"].get("schedulerName"), reservations.pod_group(pod)
        if scheduler == "volcano" and group and group not in groups and _was_ours(history, group):
            judgement.fail(pod, "uncounted", "runs uncounted", f"Its PodGroup {group} is gone.")
        elif queued and scheduler not in queued and history.plays(pod, "executors"):
            message = f"Its driver is counted by {min(queued)}, and it was placed by {scheduler}."
            judgement.fail(pod, "uncounted", "runs uncounted", message)
    return judgement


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
    roots = history.cast(state, "root")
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
        judgement.fail(roots[-1], "uncounted", "runs pods that Kueue does not count", message)


def _evictions(judgement: Judgement) -> None:
    history = judgement.history
    lives = history.lives()
    for ending in history.did("end-eviction"):
        life = lives.get(ending.uid, [])
        if not ending.detail["yielded"] and (workload := history.state(ending.seen).get(ending.uid)):
            if reservations.is_reserved(workload):
                message = f"The job that preempted it had not got the quota after {history.settle:g} s."
                judgement.fail(workload, "kept-after-eviction", "keeps its quota when it is evicted", message)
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
                    judgement.fail(workload, "uncounted", "gives its quota back too early", message)
