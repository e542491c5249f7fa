"""The check `garbage-collection`."""

from killpoint.checks.base import Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import owners
from killpoint.model.history import History, State

_LEAK = "outlives its job"
_STUCK = "finalizer-stuck"


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    judgement.examined = len(history.lives())
    if not ((end := history.mark(e.END)) and history.of(e.RootsDeleted)):
        return judgement.inconclusive("the scenario did not get as far as deleting the root")
    if not judgement.examined and not history.faults:
        return judgement.inconclusive("the clean run made no object")

    state = history.state(end.seen)
    if held := [root for root in history.with_role(state, "root") if objects.terminating(root)]:
        # Whoever owes the finalizer may yet clean up the rest.
        finalizers = ", ".join(objects.finalizers(held[0]) or ["none"])
        reason = f"{objects.label(held[0])} is still being deleted (finalizers: {finalizers})"
        return judgement.inconclusive(reason, unless=_STUCK)

    graph = owners.Graph(history, state)
    going = graph.doomed() | in_deleted_namespace(history, state)
    if state and going == state.keys():
        due = objects.label(state[min(state)])
        judgement.inconclusive(f"{due} is due for collection, but was still there", unless=_STUCK)

    blocked = [probe for probe in history.of(e.Probed) if probe.phase == e.END and not probe.admitted]
    harm = "".join(
        f" A second job that needs the whole {probe.scheduler} queue did not start in {probe.seconds:g} s."
        for probe in blocked
    )
    for obj in leaks(history, state):
        cause, why = explain(history, graph, obj)
        judgement.fail(obj, cause, f"{why} It was still there after {end.waited:.2g} s.{harm}")
    for probe in blocked if not state else ():
        if probe.control:
            queue = {"kind": "Queue", "metadata": {"name": history.namespace}}
            message = f"The job's objects are gone.{harm} In a new queue the same job started."
            judgement.fail(queue, "quota-held", message, alias="Queue/{id}")
        else:
            judgement.inconclusive(f"{probe.scheduler} admitted nothing, even in a new queue")
    return None


def leaks(history: History, state: State) -> list[Object]:
    """What will never be collected, but for what stays only because its owner does."""
    graph = owners.Graph(history, state)
    if in_deleted_namespace(history, state) & set(history.roots):
        return []  # its operator has yet to be told, and may clean up the rest
    going = graph.doomed() | in_deleted_namespace(history, state)
    return graph.sources([obj for uid, obj in state.items() if uid not in going])


def in_deleted_namespace(history: History, state: State) -> set[str]:
    """Of a state at the end of a trial."""
    home = history.namespace if history.of(e.NamespaceDeleted) else None
    return {uid for uid, obj in state.items() if objects.namespace(obj) == home}


def explain(history: History, graph: owners.Graph, obj: Object) -> tuple[str, str]:
    """The cause of a leak, and how to say it."""
    references = objects.owners(obj)
    if not references:
        subject = history.job.subject
        own = [step for step in history.plan if step.alias == history.alias(obj) and not step.behind]
        if history.job.cleanup:
            fate = "The clean-up command leaves it."
        elif not any(step.adopts or step.verb == "delete" for step in own) and own:
            fate = "Nothing will ever delete it."
        elif refused := [request for request in history.requests if request.refused and request.alias]:
            mishap = "a reply is lost" if refused[0].accepted else "a write is refused"
            fate = f"When {mishap}, {subject} does not roll it back."
        elif own and any(exit.killed for exit in history.exits):
            fate = f"If {subject} dies in between, nothing will ever delete it."
        else:
            fate = "Nothing will ever delete it."
        return "no-owner", f"{owners.birth(history, obj)} {fate}"
    for flaw, text in filter(None, (graph.flaw(obj, owner) for owner in references)):
        return flaw, f"It {text}, and the collector leaves it alone."
    for owner in (owner for owner in references if graph.is_lasting(owner["uid"])):
        return "other-owner", f"Its owner {owner['kind']} {owner['name']} is no part of the job, and stays."
    return "other-owner", "Its owners form a cycle, so each keeps the others."


def _outstanding(judgement: Judgement, now: Moment) -> None:
    history = judgement.history
    for obj in leaks(history, now.state) if history.of(e.RootsDeleted) else ():
        judgement.fail(obj, "no-owner", "")


CHECK = Check(
    name="garbage-collection",
    rule="Once the roots are deleted, or were never made, nothing remains and the queue has room again.",
    premise="No finalizer holds a root, and all that is due for collection has gone.",
    causes={
        "no-owner": Cause(_LEAK, "It has no owner reference."),
        "other-owner": Cause(_LEAK, "One of its owners stays, or its owners form a cycle."),
        "wrong-scope": Cause(_LEAK, "It is cluster-scoped, and its owner is namespaced."),
        "unknown-owner-kind": Cause(_LEAK, "The cluster does not serve its owner's kind in that version."),
        "quota-held": Cause(
            "keeps its quota taken",
            "The objects are gone, yet a job that needs the whole queue starts only in a new queue.",
        ),
    },
    judge=_judge,
    outstanding=_outstanding,
    order=2,
)
