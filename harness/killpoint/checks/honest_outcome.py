"""The check `honest-outcome`.

A client reports by its exit status, an operator in its root's status, and either by the outcome command.
"""

from killpoint.checks.base import DIFFERING, MISSING, Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import contents, end_states, outcomes, owners
from killpoint.model.events import (
    FINISHED,
    SETTLED,
    TIDIED,
    FinishBegan,
    Mark,
    PodFailed,
    Tidied,
    is_compared,
)
from killpoint.model.history import Attempt, History, State

_GOES_ON, _NEVER_WAS = "reports failure while its job goes on", "reports a success that never was"
_UNFINISHED = "has other contents after a reported success"


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    if not (settled := history.mark(SETTLED)):
        return judgement.inconclusive("the job never settled")
    if history.job.is_operator:
        for mark in history.compared_marks():
            _status(judgement, history.state(mark.seen))
            _asked(judgement, mark)
        _after_tidying(judgement)
        return None if judgement.examined else judgement.skip("the root's status reports no outcome")

    for attempt in history.attempts():
        if attempt.exit.killed or attempt.exit.at > settled.at:
            continue
        judgement.examined += 1
        if attempt.failed:
            _failure(judgement, attempt, settled)
        elif history.faults:
            _success(judgement, settled)
    return None if judgement.examined else judgement.skip("the subject was killed, or had not exited")


def _said(history: History, outcome: str, status: int) -> str:
    if history.job.outcome:
        return f"By its outcome command {history.job.subject} reports {outcome}"
    return f"{history.job.subject} exited with status {status}"


def _success(judgement: Judgement, mark: Mark) -> None:
    history = judgement.history
    wanted = end_states.expected(history, mark.name)
    if not wanted or end_states.excuse(history, mark.name, mark.at):
        return
    state, said = history.state(mark.seen), f"{_said(history, 'success', 0)} all the same."
    for alias in (missing := end_states.missing(wanted, end_states.made(history, state))):
        judgement.fail(alias, "false-success", f"The clean run makes it. {said}")
    for _, obj, difference in contents.compare(history, wanted.contents, state) if not missing else ():
        judgement.fail(obj, "false-success", f"{difference} {said}", summary=_UNFINISHED)


def _failure(judgement: Judgement, attempt: Attempt, settled: Mark) -> None:
    history, (start, exit, _) = judgement.history, attempt
    writes = [request for request in history.requests if request.alias and request.at >= start.at]
    touched = {(request.kind, request.name) for request in writes if request.at <= exit.at}
    # What a later run deleted was still there when this one gave up.
    later = {(r.kind, r.name) for r in writes if r.at > exit.at and r.accepted and r.verb == "delete"}
    lives, state = history.lives(), history.state(settled.seen)
    graph = owners.Graph(history, state)
    doomed = graph.doomed()

    def is_left(uid: str) -> bool:
        if uid in state and uid not in doomed:
            return not outcomes.ended(state[uid])
        kin = [
            lives[each][-1].object for each in {uid} | graph.ancestors(lives[uid][-1].object) if each in lives
        ]
        is_ended = any(outcomes.ended(v.object) or v.deleted for v in lives[uid] if v.at <= exit.at)
        return not is_ended and any((obj["kind"], objects.name(obj)) in later for obj in kin)

    left = [
        obj
        for uid, request in history.made().items()
        if uid in lives and request.at <= exit.at and (request.kind, request.name) in touched
        if request.refused != 409  # it was told that the object is somebody else's
        and _is_work(obj := lives[uid][-1].object)
        and is_left(uid)
    ]
    for obj in graph.sources(left):
        is_held = obj["spec"].get("schedulingGates") or obj["spec"].get("suspend")
        fate = "wait for ever" if is_held else "run, or wait to"
        judgement.fail(
            obj, "false-failure", f"{_said(history, 'failure', exit.code)}, and left it to {fate}."
        )


def _is_work(obj: Object) -> bool:
    return objects.is_workload(obj) and obj["spec"].get("replicas") != 0


def _working_pod(history: History, state: State) -> Object | None:
    """A cluster may be kept after its job, so without a role only pods that are meant to end count."""
    pods = (pod for pod in owners.Graph(history, state).live_pods() if history.plays(pod, "finisher"))
    return next((pod for pod in pods if not _is_retry(history, pod)), None)


def _is_retry(history: History, pod: Object) -> bool:
    """A Job replaces a pod that killpoint failed after a back-off, which only a slow trial waits out."""
    lives, uid = history.lives(), objects.uid(pod)
    failed = (each for each in history.of(PodFailed) if each.planned and each.at < lives[uid][0].at)
    theirs = {owner["uid"] for each in failed for owner in objects.owners(lives[each.uid][0].object)}
    return uid not in history.made() and any(owner["uid"] in theirs for owner in objects.owners(pod))


def _means_job(history: History, root: Object) -> bool:
    """Whether a reported success is the job's. With no role, one that came at the start may mean that."""
    if history.job.roles.has_finisher:
        return True
    settled = history.mark(SETTLED) if history.of(FinishBegan) else None
    at_start = history.state(settled.seen).get(objects.uid(root)) if settled else None
    return at_start is not None and not outcomes.success(at_start)


def _after_tidying(judgement: Judgement) -> None:
    history = judgement.history
    for tidied, mark in zip(history.of(Tidied), history.marks(FINISHED, TIDIED)[-1:], strict=False):
        before = history.state(tidied.seen)
        for root in history.with_role(history.state(mark.seen), "root"):
            was = outcomes.success(before.get(objects.uid(root), {}))
            if was and (said := end_states.failure(history, root)):
                message = f"Its status had {was}. Once its finished pods are gone, it has {said}."
                judgement.fail(root, "false-failure", message, summary="reports failure after a success")


def _status(judgement: Judgement, state: State) -> None:
    history = judgement.history
    for root in history.with_role(state, "root"):
        failure = end_states.failure(history, root)
        judgement.examined += bool(failure or outcomes.reports(root))
        graph, others = owners.Graph(history, state), set(history.roots) - {objects.uid(root)}
        own = {uid: obj for uid, obj in state.items() if not graph.ancestors(obj) & others & state.keys()}
        if failure and (pod := _working_pod(history, own)):
            message = f"Its status has {failure}, and {objects.label(pod)} is {objects.phase(pod)}."
            judgement.fail(root, "false-failure", message, summary=_GOES_ON)
        elif (said := outcomes.success(root)) and _means_job(history, root):
            ever = [v.object for life in history.lives().values() for v in life]
            if not any(history.plays(pod, "finisher") and objects.phase(pod) == "Succeeded" for pod in ever):
                message = f"Its status has {said}, and no pod that ends the job has succeeded."
                judgement.fail(root, "false-success", message, summary=_NEVER_WAS)


def _asked(judgement: Judgement, mark: Mark) -> None:
    """An operator's job may be neither failed nor done, so the clean run shows which answer is right."""
    history = judgement.history
    succeeded, wanted = end_states.outcome(history, mark.at), end_states.expected(history, mark.name)
    judgement.examined += succeeded is not None
    if succeeded is None or wanted is None or history.meddling(mark.at):
        return
    state = history.state(mark.seen)
    if succeeded:
        _success(judgement, mark)
    for root in history.with_role(state, "root")[-1:]:
        if succeeded and wanted.succeeded is False:
            message = f"{_said(history, 'success', 0)}, which it does not in the clean run."
            judgement.fail(root, "false-success", message, summary=_NEVER_WAS)
        elif not succeeded and wanted.succeeded and (pod := _working_pod(history, state)):
            message = f"{_said(history, 'failure', 1)}, and {objects.label(pod)} is {objects.phase(pod)}."
            judgement.fail(root, "false-failure", message, summary=_GOES_ON)


def _outstanding(judgement: Judgement, now: Moment) -> None:
    if judgement.history.job.is_operator and is_compared(now.phase):
        _status(judgement, now.state)


CHECK = Check(
    name="honest-outcome",
    rule="A subject that reports failure leaves no workload to run or wait. "
    "One that reports success made all that the clean run made.",
    premise="The subject reports something. One that was killed does not.",
    causes={
        "false-failure": Cause(
            "is left after a reported failure",
            "It reports failure while work goes on, or after it has reported success.",
        ),
        "false-success": Cause(
            "is missing after a reported success",
            "It reports success, and an object is missing or differs, or no pod has succeeded.",
            (*MISSING, *DIFFERING),
        ),
    },
    judge=_judge,
    outstanding=_outstanding,
    compares=True,
    order=4,
)
