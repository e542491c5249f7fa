"""Writes that a subject makes on a timer: those that recur for ever, and those that only come late."""

from itertools import pairwise

from killpoint.kube import objects
from killpoint.model import contents
from killpoint.model import events as e
from killpoint.model.history import History
from killpoint.model.steps import Write
from killpoint.model.waiting import Hold

_SLACK = 1.2


def recurring(history: History, until: float) -> set[Write]:
    """Those that were still being repeated then, such as a heartbeat. They name the alias's base."""
    times: dict[Write, list[float]] = {}
    for write in history.writes():
        if write.at <= until and history.stage(write.at) == history.stage(until):
            times.setdefault(_key(write), []).append(write.at)
    # What a subject stopped writing because it was done, it does not write for ever.
    done = max((exit.at for exit in history.exits if exit.at <= until and not exit.killed), default=0)
    return {
        key
        for key, at in times.items()
        if at[-1] > done
        if len(at) > 2 and until - at[-1] <= _SLACK * min(at[-1] - at[-2], at[-2] - at[-3]) + 0.1
    }


def _key(write: e.Request) -> Write:
    return write.actor, write.verb, write.resource, write.alias.partition("#")[0]


def _changes_something(history: History, write: e.Request) -> bool:
    """A resync that stores the same again, or only a new time, is no news."""
    if write.creates or write.verb.startswith("delete"):
        return True
    life = history.all_lives().get(write.uid, [])
    is_adopted = any(
        objects.version(new.object) == write.resource_version
        and objects.owners(old.object) != objects.owners(new.object)
        and new.at >= write.at
        for old, new in pairwise(life)
    )
    return is_adopted or bool(life and contents.written(history, write.uid, [write]))


def hold(history: History, lingering: e.Lingering, until: float) -> Hold | None:
    """How long a trial has to wait in order to see what this one saw while it lingered."""
    repeated = recurring(history, until)
    writes = [w for w in history.writes() if w.at <= until and _key(w) not in repeated]
    late = [write.at for write in writes if write.at > lingering.at and _changes_something(history, write)]
    if not late:
        return None
    origins = (*history.of(e.Mark), *history.starts, *history.of(e.FaultFired))
    began = max(event.at for event in origins if event.at <= lingering.at)
    last = max([began, *(write.at for write in writes if write.at <= lingering.at)])
    silence = max(after - before for before, after in pairwise([last, *late]))
    return Hold(seconds=_SLACK * (late[-1] - began) + 1, silence=_SLACK * silence + 1)


def holds(history: History) -> dict[str, Hold]:
    """By phase."""
    return {
        mark.name: found
        for lingering in history.of(e.Lingering)
        for mark in [mark for mark in history.of(e.Mark) if mark.at >= lingering.at][:1]
        if (found := hold(history, lingering, mark.at))
    }
