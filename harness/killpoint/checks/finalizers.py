"""Deletion ends, and another controller's finalizer stays until that controller removes it."""

from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import END, History, State

NAME = "finalizers"
STUCK = "finalizer-stuck"
BYSTANDER = "killpoint.dev/bystander"


def owed(obj: Object) -> list[str]:
    """The finalizers that hold up an object's deletion, but for Kubernetes' own and killpoint's."""
    return [
        name
        for name in (objects.finalizers(obj) if objects.terminating(obj) else ())
        if "kubernetes.io/" not in name and name not in ("foregroundDeletion", "orphan", BYSTANDER)
    ]


def held(state: State) -> dict[str, Object]:
    return {uid: obj for uid, obj in state.items() if owed(obj)}


def check(history: History) -> Judgement:
    lives = history.lives()
    judgement = Judgement(NAME, history, examined=len(lives))
    end = history.mark(END)
    if end is None or not history.did("delete-root"):
        return judgement.doubt("the scenario did not get as far as deleting the root")

    for uid, obj in held(history.state(end.seen)).items():
        since = next(version.at for version in lives[uid] if objects.terminating(version.object))
        message = (
            f"It still had the finalizer {', '.join(owed(obj))} {end.at - since:.0f} s after its deletion."
        )
        judgement.fail(obj, STUCK, "is never let go", message)

    released = {action.uid for action in history.did("remove-finalizer")}
    for added in history.did("add-finalizer"):
        life = lives.get(added.uid, [])
        is_lost = any(v.deleted or BYSTANDER not in objects.finalizers(v.object) for v in life[-1:])
        if is_lost and added.uid not in released:
            message = f"A write took away {BYSTANDER}, which only its own controller may remove."
            judgement.fail(life[-1].object, "finalizer-lost", "loses another controller's finalizer", message)
    return judgement
