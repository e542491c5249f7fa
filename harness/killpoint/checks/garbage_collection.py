"""Once the root is deleted, or was never made, nothing remains and the queue's quota is free again."""

from killpoint.checks.base import Judgement
from killpoint.checks.finalizers import STUCK
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import owners
from killpoint.model.history import END, History, State

NAME = "garbage-collection"


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history, examined=len(history.lives()))
    end = history.mark(END)
    if end is None or not history.did("delete-root"):
        return judgement.doubt("the scenario did not get as far as deleting the root")
    if not judgement.examined and not history.faults:
        return judgement.doubt("the clean run made no object")

    state = history.state(end.seen)
    if held := [root for root in history.cast(state, "root") if objects.terminating(root)]:
        # Whoever owes the finalizer may yet clean up the rest.
        finalizers = ", ".join(held[0]["metadata"].get("finalizers") or ["none"])
        return judgement.doubt(
            f"{objects.label(held[0])} is still being deleted (finalizers: {finalizers})", STUCK
        )

    graph = owners.Graph(history, state)
    doomed = graph.doomed()
    if doomed and len(doomed) == len(state):
        judgement.doubt(
            f"{objects.label(state[min(doomed)])} is due for collection, but was still there", STUCK
        )

    blocked = [probe.detail for probe in history.did("probe") if not probe.detail["admitted"]]
    harm = "".join(
        f" A second job that needs the whole {p['scheduler']} queue did not start in {p['seconds']:g} s."
        for p in blocked
    )
    for obj in leaks(history, state):
        reason, why = cause(history, graph, obj)
        wait = f"It was still there after {history.settle:g} s."
        judgement.fail(obj, reason, "outlives its job", f"{why} {wait}{harm}")
    for probe in blocked if not state else ():
        if probe["control"]:
            queue = {"kind": "Queue", "metadata": {"name": history.namespace}}
            message = f"The job's objects are gone.{harm} In a new queue the same job started."
            judgement.fail(queue, "quota-held", "keeps its quota taken", message, alias="Queue/{id}")
        else:
            judgement.doubt(f"{probe['scheduler']} admitted nothing, even in a new queue")
    return judgement


def leaks(history: History, state: State) -> list[Object]:
    """What will never be collected, but for what stays only because its owner does."""
    graph = owners.Graph(history, state)
    doomed = graph.doomed()
    return graph.sources([obj for uid, obj in state.items() if uid not in doomed])


def cause(history: History, graph: owners.Graph, obj: Object) -> tuple[str, str]:
    references = objects.owners(obj)
    if not references:
        subject = history.job.subject
        own = [step for step in history.plan if step.alias == history.alias(obj) and not step.behind]
        if history.job.cleanup:
            fate = "The clean-up command leaves it."
        elif refused := [request for request in history.requests if request.refused and request.alias]:
            mishap = "a reply is lost" if refused[0].accepted else "a write is refused"
            fate = f"When {mishap}, {subject} does not roll it back."
        elif any(step.adopts or step.verb == "delete" for step in own):
            fate = f"If {subject} dies in between, nothing will ever delete it."
        else:
            fate = "Nothing will ever delete it."
        return "no-owner", f"{owners.birth(history, obj)} {fate}"
    for flaw, text in filter(None, (graph.flaw(obj, owner) for owner in references)):
        return flaw, f"It {text}, and the collector leaves it alone."
    for owner in references:
        if graph.is_lasting(owner["uid"]):
            return (
                "other-owner",
                f"Its owner {owner['kind']} {owner['name']} is no part of the job, and stays.",
            )
    return "other-owner", "Its owners form a cycle, so each keeps the others."
