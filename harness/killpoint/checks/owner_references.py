"""Once settled, each object reaches the root through owners with the right UID, namespace and scope."""

from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.model import owners
from killpoint.model.history import SETTLED, History, State

NAME = "owner-references"


def check(history: History) -> Judgement:
    settled = history.mark(SETTLED)
    if settled is None:
        return Judgement(NAME, history).doubt("the job never settled")
    judgement = judge(history, history.state(settled.seen))
    if not judgement.examined and not history.faults:
        judgement.doubt("the clean run made no object")
    return judgement


def judge(history: History, state: State) -> Judgement:
    judgement = Judgement(NAME, history)
    graph = owners.Graph(history, state)
    lives, made = history.lives(), history.made()
    judgement.examined = len(lives)

    # The collector deletes an object with a wrong reference at once, so those that are gone count too.
    flawed = set()
    for uid, life in lives.items():
        obj = state.get(uid, life[-1].object)
        for cause, text in filter(None, (graph.flaw(obj, owner) for owner in objects.owners(obj))):
            flawed.add(uid)
            judgement.fail(obj, cause, "has a broken owner reference", f"It {text}.")

    doomed = graph.doomed()
    strays = [
        obj
        for uid, obj in state.items()
        if uid not in doomed
        and not ({uid} | graph.ancestors(obj)) & set(history.roots)
        # What cannot have the root as its owner, or is a controller's own affair, is left to collection.
        and (objects.owners(obj) or (objects.namespace(obj) and uid in made))
    ]
    for obj in graph.sources(strays):
        if objects.uid(obj) in flawed:
            continue
        if not objects.owners(obj):
            judgement.fail(obj, "no-owner", "has no owner", owners.birth(history, obj))
        else:
            names = ", ".join(f"{owner['kind']} {owner['name']}" for owner in objects.owners(obj))
            judgement.fail(
                obj, "other-owner", "does not reach the root", f"Its owners ({names}) do not lead there."
            )

    for uid, obj in state.items():
        if uid in made and objects.owners(obj) and not objects.owners(lives[uid][0].object):
            judgement.notes.append(f"{objects.label(obj)}: {owners.birth(history, obj)}")
    return judgement
