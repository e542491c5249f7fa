"""A trial's state at a mark, in the terms in which it is compared with the clean runs'."""

from collections import Counter

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import naming, outcomes
from killpoint.model.baseline import EndState
from killpoint.model.history import History, State

GATED = " (gated)"
_REFUSALS = (400, 401, 403, 404, 405, 413, 415, 422)  # trying again would not help, for all a subject knows


def _is_gated(obj: Object) -> bool:
    """By the subject. Kueue opens its own gate in its own time."""
    spec = obj.get("spec")
    gates = spec.get("schedulingGates") if isinstance(spec, dict) else None
    return any(not gate["name"].startswith("kueue.") for gate in gates or ())


def made(history: History, state: State) -> list[str]:
    """What the subject has made, in the order in which it did."""
    return [
        naming.base(request.alias) + (GATED if _is_gated(state[uid]) else "")
        for uid, request in history.made().items()
        if uid in state and not objects.terminating(state[uid])
    ]


def outcome(history: History, until: float) -> bool | None:
    """Whether the outcome command reported success, if it was asked in the phase that ended then."""
    asked = [a for a in history.of(e.Exit) if a.actor == e.OUTCOME and a.at <= until]
    return asked[-1].code == 0 if asked and history.stage(asked[-1].at) == history.stage(until) else None


def of(history: History, state: State, until: float) -> EndState:
    found, given = made(history, state), history.given()
    aliases = {uid: naming.base(request.alias) for uid, request in history.made().items()}
    ever = {
        aliases[uid] for uid, r in history.made().items() if r.at <= until and given.get(uid) != "neighbour"
    }
    roots = history.with_role(state, "root") if history.job.is_operator else []
    return EndState(
        made=found,
        owners={
            aliases[uid]: aliases[owner["uid"]]
            for uid in aliases.keys() & state.keys()
            for owner in objects.owners(state[uid])
            if owner["uid"] in aliases
        },
        gone=sorted(ever - {alias.removesuffix(GATED) for alias in found}),
        reports=outcomes.reports(roots[-1]) if roots else {},
        succeeded=outcome(history, until),
    )


def expected(history: History, mark: str) -> EndState | None:
    return history.baseline.ends.get(mark) if history.baseline else None


def missing(wanted: EndState, found: list[str]) -> list[str]:
    lacking = Counter(wanted.made) - Counter(found)
    further = Counter(alias + GATED for alias in Counter(found) - Counter(wanted.made))
    return list(lacking - further)


def excuse(history: History, until: float) -> str | None:
    """Why even a correct subject need not have got as far as the clean run."""
    if history.meddling(until):
        return "a fault ended part of the job or changed it, so it cannot be compared with the clean run"
    evictions = history.of(e.EvictionBegan)
    resets = [event.at for event in (*evictions, *history.of(e.RootReplaced)) if event.at <= until]
    if resets and (history.stage(max(resets)) or not history.job.is_operator):
        return "a fault sent the job back to its start"
    refused = any(request.refused in _REFUSALS for request in history.requests)
    wanted = expected(history, e.FINISHED if history.stage(until) else e.SETTLED)
    if (refused or evictions) and wanted and _has_given_up(history, until, wanted):
        return "it reports failure after a refusal or an eviction, which it may take as final"
    return None


def _has_given_up(history: History, until: float, wanted: EndState) -> bool:
    """A failure that is followed by clean-up alone still stands."""
    said, stands = None, False
    lives = history.all_lives()
    for version in lives.get(history.roots[-1], ()) if history.job.is_operator and history.roots else ():
        if version.at <= until:
            new = outcomes.reports(version.object).items() - wanted.reports.items()
            if stands := any(outcomes.is_failure(word) for _, word in new):
                said = version.at
    if said is None:
        return False
    return stands or not any(said < request.at <= until for request in history.made().values())
