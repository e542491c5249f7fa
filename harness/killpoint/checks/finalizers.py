"""The check `finalizers`."""

from killpoint.checks.base import Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import last_words
from killpoint.model.history import State

FOREIGN = "killpoint.dev/bystander"  # the finalizer of the fault `add-finalizer`


def owed(obj: Object) -> list[str]:
    """The finalizers that hold up an object's deletion, but for Kubernetes' own and killpoint's."""
    return [
        name
        for name in (objects.finalizers(obj) if objects.terminating(obj) else ())
        if "kubernetes.io/" not in name and name not in ("foregroundDeletion", "orphan", FOREIGN)
    ]


def held(state: State) -> State:
    return {uid: obj for uid, obj in state.items() if owed(obj)}


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    judgement.examined = len(lives := history.lives())
    if not ((end := history.mark(e.END)) and history.of(e.RootsDeleted)):
        return judgement.inconclusive("the scenario did not get as far as deleting the root")
    _stuck(judgement, Moment(e.END, history.state(end.seen), end.at))

    released = {removal.uid for removal in history.of(e.FinalizerRemoved)}
    for added in (added for added in history.of(e.FinalizerAdded) if added.uid not in released):
        for last in lives.get(added.uid, [])[-1:]:
            if last.deleted or FOREIGN not in objects.finalizers(last.object):
                message = f"A write took away {FOREIGN}, which only its own controller may remove."
                judgement.fail(last.object, "finalizer-lost", message)
    return None


def _stuck(judgement: Judgement, now: Moment) -> None:
    for uid, obj in held(now.state).items() if judgement.history.of(e.RootsDeleted) else ():
        since = next(v.at for v in judgement.history.lives()[uid] if objects.terminating(v.object))
        names = ", ".join(owed(obj))
        message = f"It still had the finalizer {names} {now.at - since:.0f} s after its deletion."
        if failed := last_words.failed_write(judgement.history, since, now.at):
            message += f" The subject's last try to {failed}"
        judgement.fail(obj, "finalizer-stuck", message)


CHECK = Check(
    name="finalizers",
    rule="Deletion ends, and another controller's finalizer stays until that controller removes it.",
    premise="The roots were deleted.",
    causes={
        "finalizer-stuck": Cause("is never let go", "A finalizer is never removed."),
        "finalizer-lost": Cause(
            "loses another controller's finalizer", "A write removed the finalizer of `add-finalizer`."
        ),
    },
    judge=_judge,
    outstanding=_stuck,
    order=7,
)
