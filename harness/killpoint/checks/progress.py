"""A subject that is back after a fault reaches the clean run's end state."""

from collections import Counter

from killpoint.checks.base import Judgement
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import outcomes, steps
from killpoint.model.history import FINISHED, SETTLED, EndState, History, State

NAME = "progress"
_GATED = " (gated)"
_REFUSALS = (400, 401, 403, 404, 405, 413, 415, 422)  # trying again would not help, for all a subject knows


def _is_gated(obj: Object) -> bool:
    """By the subject. Kueue opens its own gate in its own time."""
    gates = (obj.get("spec") or {}).get("schedulingGates") or ()
    return any(not gate["name"].startswith("kueue.") for gate in gates)


def made(history: History, state: State) -> list[str]:
    """What the subject has made, as it is compared between trials."""
    requests = history.made()
    return [
        steps.base(requests[uid].alias) + _GATED * _is_gated(obj)
        for uid, obj in state.items()
        if uid in requests and not objects.terminating(obj)
    ]


def end_state(history: History, state: State, until: float) -> EndState:
    found = made(history, state)
    ever = {steps.base(request.alias) for request in history.made().values() if request.at <= until}
    roots = history.cast(state, "root") if history.job.is_operator else []
    aliases = {uid: steps.base(request.alias) for uid, request in history.made().items()}
    return EndState(
        made=found,
        owners={
            aliases[uid]: aliases[owner["uid"]]
            for uid in aliases.keys() & state.keys()
            for owner in objects.owners(state[uid])
            if owner["uid"] in aliases
        },
        gone=sorted(ever - {alias.removesuffix(_GATED) for alias in found}),
        reports=outcomes.reports(roots[-1]) if roots else {},
    )


def expected(history: History, mark: str) -> EndState | None:
    if history.baseline:
        return history.baseline.ends.get(mark)
    return EndState(made=history.expected) if mark == SETTLED else None


def missing(wanted: EndState, found: list[str]) -> list[str]:
    lacking = Counter(wanted.made) - Counter(found)
    further = Counter(alias + _GATED for alias in Counter(found) - Counter(wanted.made))
    return list(lacking - further)


def excuse(history: History, state: State, until: float) -> str | None:
    """Why even a correct subject need not have got as far as the clean run."""
    if history.meddling(until):
        return "a fault ended part of the job or changed it, so it cannot be compared with the clean run"
    upsets = [action for action in history.did("evict") + history.did("recreate") if action.at <= until]
    if upsets and (history.stage(upsets[-1].at) or not history.job.is_operator):
        return "a fault sent the job back to its start"
    refused = any(request.refused in _REFUSALS for request in history.requests)
    wanted = expected(history, FINISHED if history.stage(until) else SETTLED)
    if (refused or history.did("evict")) and wanted and _fails_anew(history, until, wanted):
        return "it reports failure after a refusal or an eviction, which it may take as final"
    return None


def _fails_anew(history: History, until: float, wanted: EndState) -> bool:
    """Whether it has given the job up. A failure that is followed by clean-up alone still stands."""
    said, stands = None, False
    for version in history.versions if history.job.is_operator else ():
        if version.at <= until and objects.uid(version.object) in history.roots[-1:]:
            new = outcomes.reports(version.object).items() - wanted.reports.items()
            if stands := any(outcomes.FAILED.fullmatch(word) for _, word in new):
                said = version.at
    if said is None:
        return False
    return stands or not any(said < request.at <= until for request in history.made().values())


def reached(history: History, mark: str, state: State, now: float) -> bool:
    """Whether there is nothing left to wait for."""
    wanted = expected(history, mark)
    if wanted is None or excuse(history, state, now):
        return True
    _compare(judgement := Judgement(NAME, history), wanted, state, now)
    return not judgement.violations


def check(history: History) -> Judgement:
    judgement = Judgement(NAME, history)
    if history.mark(SETTLED) is None:
        return judgement.doubt("the job never settled")
    for mark in filter(None, map(history.mark, (SETTLED, FINISHED))):
        state = history.state(mark.seen)
        wanted = expected(history, mark.what) if history.faults else end_state(history, state, mark.at)
        if wanted is None or not (wanted.made or wanted.gone or wanted.reports):
            return judgement.moot("the clean run left no object to compare with")
        judgement.examined += len(wanted.made) + len(wanted.gone)
        _compare(judgement, wanted, state, mark.at)
        if not judgement.violations:
            continue
        if reason := excuse(history, state, mark.at):
            return Judgement(NAME, history).moot(reason)
        starts = history.did("start")
        gave_up = len(history.exits) == len(starts) > 1 and history.exits[-1].code != 0
        if gave_up and any(request.refused and request.at >= starts[-1].at for request in history.requests):
            return Judgement(NAME, history).doubt("the fault was still in force during the last rerun")
        break  # what follows a job that is stuck says nothing new
    return judgement


def _compare(judgement: Judgement, wanted: EndState, state: State, until: float) -> None:
    history = judgement.history
    found = end_state(history, state, until)
    after = "a fault" if history.job.is_operator else "a rerun"
    message = f"The clean run gets further. {_last_seen(history, until)}"
    lacking = missing(wanted, found.made)
    for alias in lacking:
        owner = wanted.owners.get(alias, "")
        if (
            history.job.is_operator
            and owner != alias
            and owner in lacking
            and owner + _GATED not in found.made
        ):
            continue  # it follows from its owner's absence
        if alias + _GATED in found.made:
            judgement.miss(alias, "left-gated", f"is left gated after {after}", message)
        else:
            judgement.miss(alias, "never-made", f"is missing after {after}", message)
    for alias in sorted(set(wanted.gone) & set(found.made)):
        judgement.miss(alias, "never-removed", f"is still there after {after}", message)
    differing = [key for key, word in wanted.reports.items() if found.reports.get(key) != word]
    if differing and not judgement.violations:
        key = differing[0]
        said = (
            f"Its {key} is {found.reports.get(key, 'not set')}, and {wanted.reports[key]} in the clean run."
        )
        for root in history.cast(state, "root")[-1:]:
            judgement.fail(
                root, "other-status", "ends in another state", f"{said} {_last_seen(history, until)}"
            )


def _last_seen(history: History, until: float) -> str:
    if not history.job.is_operator:
        return f"The exit statuses were: {', '.join(str(e.code) for e in history.exits if e.at <= until)}."
    waited = f"It had {history.settle:g} s (--settle)."
    last = {request.write: request for request in history.requests if request.alias and request.at <= until}
    for request in sorted((r for r in last.values() if r.error), key=lambda r: r.at)[-1:]:
        what = f"{request.verb} {steps.shown(request.alias)}"
        return f"{waited} Its last try to {what} got {request.code}: {request.error[:200]}"
    return waited
