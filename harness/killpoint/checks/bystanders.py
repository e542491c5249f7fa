"""The check `bystanders`."""

from collections.abc import Iterator

from killpoint.checks.base import Cause, Check, Judgement, Moment
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import contents, naming
from killpoint.model import events as e
from killpoint.model.baseline import Contents
from killpoint.model.history import History

_ORIGINS = {"setup": "came with --setup", "neighbour": "is the other job's", "cluster": "was there before"}


def _writes(history: History) -> list[e.Request]:
    """A clean-up command acts for the subject."""
    return [r for r in history.of(e.Request) if r.accepted and r.actor not in (e.NEIGHBOUR, e.OUTCOME)]


def _bystanders(history: History) -> dict[str, list[e.Version]]:
    lives = history.all_lives()
    return {uid: lives[uid] for uid, origin in history.given().items() if origin in _ORIGINS and uid in lives}


def changes(history: History, until: float) -> Iterator[tuple[Object, contents.Fields]]:
    """Each bystander that the subject wrote to, with the fields that it had left changed by then."""
    writes = _writes(history)
    written = {write.uid for write in writes}
    for uid, life in _bystanders(history).items():
        if uid not in written or not (life := [version for version in life if version.at <= until]):
            continue
        own = [write for write in writes if write.uid == uid]
        first = next((v for v in reversed(life) if v.at <= own[0].at), life[0])
        before, after = (contents.fields(v.object, history.namespace) for v in (first, life[-1]))
        paths = contents.written(history, uid, own)
        if not life[-1].deleted:
            yield (
                life[-1].object,
                {p: after.get(p, "") for p in sorted(paths) if before.get(p) != after.get(p)},
            )


def _deleter(history: History, life: list[e.Version], writes: list[e.Request]) -> str | None:
    """How the subject brought about an object's deletion, if it did."""
    gone = next((v for v in life if v.deleted or objects.terminating(v.object)), None)
    if gone is None or gone is life[0]:
        return None
    obj = gone.object
    theirs = (
        r for r in history.of(e.Request) if r.actor == e.NEIGHBOUR and r.verb == "delete" and r.accepted
    )
    is_neighbours = any(
        (r.kind, r.name) == (obj["kind"], objects.name(obj)) and r.at <= gone.at for r in theirs
    )
    for write in (w for w in writes if w.at <= gone.at and w.kind == obj["kind"]):
        if write.namespace != objects.namespace(obj):
            continue
        is_delete = write.verb == "delete" or write.resource.endswith("/eviction")
        # It does not say which objects it took, so only those count that go at once.
        took_it = write.verb == "deletecollection" and gone.at - write.at <= history.job.times.settle
        if (is_delete and write.name == objects.name(obj)) or (took_it and not is_neighbours):
            return (
                "The clean-up command deletes it." if write.actor == e.CLEANUP else "The subject deletes it."
            )
    was, now = (objects.owners(version.object) for version in (life[0], gone))
    if any(owner not in was and owner["uid"] in history.lives() for owner in now):
        return "It is given one of the job's objects as its owner, and is collected with that."
    return None


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    if not (end := history.mark(e.END)):
        return judgement.inconclusive("the scenario did not run to its end")
    found, writes = _bystanders(history), _writes(history)
    judgement.examined = len(found) + len(writes)
    for uid, life in found.items():
        if how := _deleter(history, life, writes):
            message = f"It {_ORIGINS[history.given()[uid]]}. {how}"
            judgement.fail(life[-1].object, "bystander-deleted", message)
    return _changed(judgement, Moment(e.END, {}, end.at))


def _changed(judgement: Judgement, now: Moment) -> None:
    history = judgement.history
    if not (history.baseline and now.phase == e.END and now.is_alive):
        return
    for obj, fields in changes(history, now.at):
        clean = history.baseline.changed.get(naming.base(history.alias(obj)), Contents())
        if paths := [path for path in fields if not contents.is_expected(clean, path)]:
            message = (
                f"It {_ORIGINS[history.given()[objects.uid(obj)]]}. Its field {paths[0]} stays changed "
                "after the fault, and the clean run leaves it as it was."
            )
            judgement.fail(obj, "bystander-changed", message)


CHECK = Check(
    name="bystanders",
    rule="What is not the job's is not deleted, and not left changed by a fault.",
    premise="The scenario ran to its end.",
    causes={
        "bystander-deleted": Cause(
            "is deleted, and is not the job's", "The subject deleted it, or made it a dependent of the job."
        ),
        "bystander-changed": Cause(
            "is left changed, and is not the job's",
            "A field stays changed that the clean run leaves as it was.",
        ),
    },
    judge=_judge,
    outstanding=_changed,
    compares=True,
    order=8,
)
