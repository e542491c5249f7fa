"""A subject that reports failure leaves no job to run or wait. One that reports success made all of it.

A client reports by its exit status, and an operator in the root's. A killed subject reports nothing.
"""

from killpoint.checks import progress
from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import outcomes, owners
from killpoint.model.history import FINISHED, SETTLED, Action, Exit, History, State

NAME = "honest-outcome"


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
    settled = history.mark(SETTLED)
    if settled is None:
        return judgement.doubt("the job never settled")
    if history.job.is_operator:
        for mark in filter(None, (settled, history.mark(FINISHED))):
            judge_status(judgement, history.state(mark.seen))
        return judgement if judgement.examined else judgement.moot("the root's status reports no outcome")

    for start, exit in zip(history.did("start"), history.exits, strict=False):
        if exit.killed or exit.at > settled.at:
            continue
        judgement.examined += 1
        if exit.code:
            _failure(judgement, start, exit, settled)
        elif history.faults:
            _success(judgement, settled)
    return judgement if judgement.examined else judgement.moot("the subject was killed, or had not exited")


def _success(judgement: Judgement, settled: Action) -> None:
    history = judgement.history
    state, wanted = history.state(settled.seen), progress.expected(history, SETTLED)
    if wanted and not progress.excuse(history, state, settled.at):
        for alias in progress.missing(wanted, progress.made(history, state)):
            message = f"The clean run makes it. {history.job.subject} exited with status 0 all the same."
            judgement.miss(alias, "false-success", "is missing after a reported success", message)


def _failure(judgement: Judgement, start: Action, exit: Exit, settled: Action) -> None:
    history = judgement.history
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
        fate = (
            "wait for ever"
            if obj["spec"].get("schedulingGates") or obj["spec"].get("suspend")
            else "run, or wait to"
        )
        message = f"{history.job.subject} exited with status {exit.code}, and left it to {fate}."
        judgement.fail(obj, "false-failure", "is left after a reported failure", message)


def _is_work(obj: Object) -> bool:
    return objects.is_workload(obj) and obj["spec"].get("replicas") != 0


def judge_status(judgement: Judgement, state: State) -> Judgement:
    history = judgement.history
    has_role = bool(history.job.roles.finisher or history.job.roles.driver)
    for root in history.cast(state, "root"):
        judgement.examined += bool(outcomes.reports(root))
        if said := outcomes.failure(root):
            # A cluster may be kept after its job, so without a role only pods that are meant to end count.
            for pod in owners.Graph(history, state).live_pods():
                if history.plays(pod, "finisher") if has_role else pod["spec"]["restartPolicy"] != "Always":
                    message = f"Its status has {said}, and {objects.label(pod)} is {objects.phase(pod)}."
                    judgement.fail(root, "false-failure", "reports failure while its job goes on", message)
                    break
        elif (said := outcomes.success(root)) and has_role:
            ever = [v.object for v in history.versions if history.plays(v.object, "finisher")]
            if not any(objects.phase(pod) == "Succeeded" for pod in ever):
                message = f"Its status has {said}, and no pod that ends the job has succeeded."
                judgement.fail(root, "false-success", "reports a success that never was", message)
    return judgement
