"""The check `exactly-once`."""

import json
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from killpoint.checks import finalizers
from killpoint.checks.base import DIFFERING, Cause, Check, Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import naming, outcomes, owners, tidying
from killpoint.model.history import History

_SIGKILL = 137  # as a container reports it
_LOOP = 10  # times that a workload is made again, which no race with the collector accounts for
_AT_REST = 0.5  # seconds with no request
_WATCH_LAG = 0.5  # seconds by which a watch of the root may trail one of its dependents


@dataclass
class _Tally:
    """The workloads of one alias, in one attempt at the job."""

    ran: dict[str, Object] = field(default_factory=dict)
    alive: dict[str, Object] = field(default_factory=dict)
    peak: dict[str, Object] = field(default_factory=dict)


def _fresh_starts(history: History) -> list[float]:
    """After these moments a subject is right to make its workloads again."""
    # A pass that is under way when an eviction begins still makes workloads, so its end counts too.
    moments = [event.at for event in history.of(e.Intervention) if event.allows_rerun]
    moments += [event.at for event in (*history.of(e.EvictionEnded), *history.of(e.RootReplaced))]
    moments += [event.at for event in history.of(e.Tidied) if tidying.came_too_early(history, event)]
    if not history.job.is_operator:  # a client that fails can roll back, and SIGKILL gives it no chance
        ends = (exit for _, exit, failed in history.attempts() if failed)
        moments += [exit.at for exit in ends if exit.code >= 0 and exit.code != _SIGKILL]
    return sorted(moments)


def program(obj: Object) -> dict[str, str]:
    """What a workload's containers run, and its labels."""
    found = {
        f"{place}.{key}": json.dumps(container.get(key))
        for place, container in enumerate(objects.containers(obj))
        for key in ("image", "command", "args")
    }
    return found | {"labels": json.dumps(objects.labels(obj), sort_keys=True)} if found else {}


def _is_same_work(agreed: dict[str, str], found: dict[str, str]) -> bool:
    """A second attempt may have its name or its number in its labels, or in its arguments."""
    differing = {key.rpartition(".")[2] for key, value in agreed.items() if found.get(key) != value}
    has_labels = agreed.get("labels", "{}") != "{}"
    return bool(agreed) and (differing <= {"labels"} or (has_labels and differing <= {"args", "command"}))


def _counted_as(history: History, uid: str) -> str:
    """A workload whose name no clean run had counts as the one that runs the same program."""
    alias, baseline = naming.base(history.made()[uid].alias), history.baseline
    if baseline is None or alias in baseline.programs:
        return alias
    obj = history.lives()[uid][0].object
    alike = [
        other
        for other, agreed in baseline.programs.items()
        if other.startswith(f"{obj['kind']}/") and _is_same_work(agreed, program(obj))
    ]
    return max(alike, key=lambda other: SequenceMatcher(None, other, alias).ratio(), default=alias)


def _tallies(history: History) -> dict[tuple[str, object], _Tally]:
    made, lives, starts = history.made(), history.lives(), _fresh_starts(history)
    graph = owners.Graph(history, {})
    ran = {objects.uid(v.object): v.object for v in history.versions if objects.is_bound(v.object)}
    ran = {uid: pod for uid, pod in ran.items() if not history.plays(pod, "placeholders")}
    # Any other workload runs through its pods.
    above = set().union(*map(graph.ancestors, ran.values())) & lives.keys()
    have_run = set(ran) | {uid for uid in above if not objects.is_pod(lives[uid][0].object)}
    ours = {
        uid
        for uid, life in lives.items()
        if uid in made
        and objects.is_workload(life[0].object)
        and not history.plays(life[0].object, "placeholders")
    }
    tallies: dict[tuple[str, object], _Tally] = defaultdict(_Tally)
    # An operator that has yet to learn of its root's deletion still works for that one.
    roots = set(history.roots if history.job.is_operator else ())
    served = {uid: frozenset(roots & graph.ancestors(lives[uid][-1].object)) for uid in ours}
    aliases = {uid: _counted_as(history, uid) for uid in ours}
    for version in (v for v in history.versions if objects.uid(v.object) in ours):
        obj, uid = version.object, objects.uid(version.object)
        tally = tallies[aliases[uid], (bisect(starts, made[uid].at), served[uid] if len(roots) > 1 else None)]
        if uid in have_run:
            tally.ran[uid] = obj
        if version.deleted or objects.terminating(obj) or outcomes.ended(obj):
            tally.alive.pop(uid, None)
        else:
            tally.alive[uid] = obj
        if len(tally.alive) > len(tally.peak):
            tally.peak = dict(tally.alive)
    return tallies


def counts(history: History) -> dict[str, int]:
    most: dict[str, int] = {}
    for (alias, _), tally in _tallies(history).items():
        most[alias] = max(most.get(alias, 0), len(tally.ran), len(tally.peak))
    return most


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    most = history.baseline.most if history.baseline else counts(history)
    if most is None:
        return judgement.inconclusive("the history does not say how many workloads the clean run had")
    if not most:
        return judgement.skip("the clean runs agree on no workload that the subject makes")
    if any(set(edit.patch) - {"metadata"} for edit in history.of(e.Edited)):
        counted = [control.most or {} for control in history.controls]
        if not counted:
            return judgement.skip("a fault changed what the job asks for")
        most = {alias: max(each.get(alias, 0) for each in (most, *counted)) for alias in counted[0]}

    found: dict[str, tuple[str, list[Object]]] = {}
    for (alias, _), tally in _tallies(history).items():
        judgement.examined += len(tally.ran | tally.peak)
        if len(tally.peak) > most.get(alias, len(tally.peak)):
            found.setdefault(alias, ("surplus", list(tally.peak.values())))
        elif len(tally.ran) > most.get(alias, len(tally.ran)):
            found.setdefault(alias, ("ran-twice", list(tally.ran.values())))
    # Whatever happened in between, an attempt's leftovers must not run beside the next one's.
    made = history.made()
    for mark in history.compared_marks():
        state = history.state(mark.seen)
        alive: dict[str, list[Object]] = defaultdict(list)
        for uid in (made.keys() & state.keys()) - owners.Graph(history, state).doomed():
            if not (outcomes.ended(state[uid]) or history.plays(state[uid], "placeholders")):
                alive[_counted_as(history, uid)].append(state[uid])
        for alias in (alias for alias in most if len(alive[alias]) > most[alias]):
            found.setdefault(alias, ("surplus", alive[alias]))

    graph = owners.Graph(history, {})
    blamed = {objects.uid(obj) for _, all_of in found.values() for obj in all_of}
    for alias, (cause, all_of) in found.items():
        others = blamed - set(map(objects.uid, all_of))
        if any(graph.ancestors(obj) & others for obj in all_of):
            continue  # it follows from its owner's being made twice
        names = ", ".join(f"{objects.name(obj)} (UID {objects.uid(obj)[:8]})" for obj in all_of[:4])
        how = "existed at once" if cause == "surplus" else "ran, one after another"
        message = f"{len(all_of)} of them {how}: {names}. The clean run has {most[alias]}."
        judgement.fail(all_of[-1], cause, message, alias=alias)
    _after_end(judgement)
    return _during_deletion(judgement)


def _made_again(
    history: History, since: float, until: float, *, by_name: bool
) -> list[tuple[e.Request, Object]]:
    """The workloads made in that time that do the work of one from before it."""
    lives = history.lives()
    made = [(request, lives[uid][0].object) for uid, request in history.made().items() if uid in lives]
    workloads = [
        (r, obj) for r, obj in made if objects.is_workload(obj) and not history.plays(obj, "placeholders")
    ]

    def key(request: e.Request) -> str:
        return naming.base(request.alias) if by_name else request.kind

    earlier = [(key(request), program(obj)) for request, obj in workloads if request.at <= since]
    return [
        (request, obj)
        for request, obj in workloads
        if since < request.at <= until
        if any(key(request) == other and _is_same_work(work, program(obj)) for other, work in earlier)
    ]


def _after_end(judgement: Judgement) -> None:
    history = judgement.history
    if (finished := history.mark(e.FINISHED)) and (tidied := history.mark(e.TIDIED)):
        for request, obj in _made_again(history, finished.at, tidied.at, by_name=False)[:1]:
            when = "after a restart" if request.at > history.starts[-1].at else "once it had been tidied away"
            judgement.fail(obj, "ran-after-end", f"The job had ended, and it was made again {when}.")


def _during_deletion(judgement: Judgement) -> None:
    """The collector deletes a root's dependents first, and an operator has to let them go."""
    history = judgement.history
    replaced = {each.uid for each in history.of(e.RootReplaced)}  # what follows those is the new root's
    for deletion in (each for each in history.of(e.Deleted) if each.foreground and each.uid not in replaced):
        going = [v for v in history.all_lives()[deletion.uid] if v.deleted or objects.terminating(v.object)]
        until = going[-1].at if going and going[-1].deleted else float("inf")
        again = _made_again(history, deletion.at, until, by_name=True)  # a clean-up pod can look the same
        for request, obj in again:
            if len(again) >= _LOOP or _is_deliberate(history, deletion, going, request):
                root = objects.label(going[0].object)
                message = f"{root} was being deleted in the foreground, and the subject made it again."
                judgement.fail(obj, "ran-during-deletion", message)
                break
        else:
            judgement.notes += [
                f"{objects.label(obj)} was made again in a race with its root's deletion"
                for _, obj in again[:1]
            ]


def _is_deliberate(history: History, deletion: e.Deleted, going: list[e.Version], create: e.Request) -> bool:
    """Whether the subject held the root by a finalizer, and must have known of its deletion."""
    if not any(finalizers.owed(version.object) for version in [v for v in going if v.at <= create.at][-1:]):
        return False
    since = max(deletion.at, going[0].at)
    of_root = [r for r in history.requests if r.kind == going[0].object["kind"] and r.code == 200]
    reads = (read for read in of_root if read.reads_objects and not read.is_stale)
    if any((since if read.allows_stale else deletion.at) < read.at < create.at for read in reads):
        return True
    # Or its watch has told it, unless a pass was already under way.
    work = (r.at for r in history.requests if (r.verb != "watch" or r.streams_list) and not r.elects_leader)
    was_at_rest = deletion.planned and not any(0 <= deletion.sent_at - at < _AT_REST for at in work)
    is_misled = any((history.of(e.WatchesDisrupted), history.of(e.Rewound)))
    is_told = any(request.verb == "watch" for request in of_root) and not is_misled
    return was_at_rest and is_told and create.at - since > _WATCH_LAG


CHECK = Check(
    name="exactly-once",
    rule="No more of the subject's workloads run, or exist at once, than in the clean run, under any name.",
    premise="The count starts again after a deletion, failure, edit or eviction by killpoint, "
    "and after a client's own failure.",
    causes={
        "surplus": Cause("is made too many times", "Too many existed at once.", (*DIFFERING, "no-owner")),
        "ran-twice": Cause("runs twice", "Too many ran, one after another.", (*DIFFERING, "no-owner")),
        "ran-after-end": Cause(
            "runs again after its job has ended",
            "It is made again once it is tidied away, or after a restart.",
        ),
        "ran-during-deletion": Cause(
            "runs again while its job is being deleted", "It is made again during a foreground deletion."
        ),
    },
    judge=_judge,
    compares=True,
    order=5,
)
