"""The check `progress`."""

from collections import Counter

from killpoint.checks.base import DIFFERING, MISSING, Cause, Check, Judgement, Moment
from killpoint.model import contents, end_states, naming
from killpoint.model.baseline import EndState
from killpoint.model.end_states import GATED
from killpoint.model.events import FINISHED, SETTLED
from killpoint.model.history import History

_STUCK = (*MISSING, *DIFFERING, "no-owner")  # a subject that stops short does not add its owners either


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    if history.mark(SETTLED) is None:
        return judgement.inconclusive("the job never settled")
    for mark in history.marks(SETTLED, FINISHED):
        now = Moment(mark.name, history.state(mark.seen), mark.at)
        own = None if history.faults else end_states.of(history, now.state, now.at)
        wanted = own or end_states.expected(history, mark.name)
        if wanted is None or not (wanted.made or wanted.gone or wanted.reports):
            return judgement.skip("the clean run left no object to compare with")
        judgement.examined += len(wanted.made) + len(wanted.gone)
        _rerun(judgement, now)
        _compare(judgement, wanted, now, _last_seen(history, mark.at, mark.waited))
        if not judgement.violations:
            continue
        if reason := end_states.excuse(history, mark.at):
            return judgement.skip(reason)
        gave_up = len(history.exits) == len(history.starts) > 1 and history.attempts()[-1].failed
        if gave_up and any(r.refused and r.at >= history.starts[-1].at for r in history.requests):
            judgement.violations, judgement.examined = [], 0
            judgement.inconclusive("the fault was still in force during the last rerun")
        break  # what follows a job that is stuck says nothing new
    return None


def _rerun(judgement: Judgement, now: Moment) -> None:
    history = judgement.history
    if history.job.is_operator or not history.faults or len(history.starts) < 2:
        return
    for start, exit, failed in history.attempts()[len(history.starts) - 1 :]:
        if failed and not exit.killed and start.at <= now.at:
            how = f"exited with status {exit.code}" if exit.code else "failed, by its outcome command"
            message = f"After the fault it was started again, and {how}."
            judgement.fail(f"Command/{history.job.subject}", "rerun-failed", message)


def _outstanding(judgement: Judgement, now: Moment) -> None:
    wanted = end_states.expected(judgement.history, now.phase)
    if now.is_alive and wanted and not end_states.excuse(judgement.history, now.at):
        _compare(judgement, wanted, now, "")


def _compare(judgement: Judgement, wanted: EndState, now: Moment, last_seen: str) -> None:
    history = judgement.history
    found = end_states.of(history, now.state, now.at)
    further = f"The clean run gets further. {last_seen}"
    lacking = end_states.missing(wanted, found.made)
    for alias in lacking:
        owner = wanted.owners.get(alias, "")
        is_implied = owner != alias and owner in lacking and owner + GATED not in found.made
        if not (is_implied and history.job.is_operator):
            judgement.fail(alias, "left-gated" if alias + GATED in found.made else "never-made", further)
    for alias in sorted(set(wanted.gone) & {alias.removesuffix(GATED) for alias in found.made}):
        judgement.fail(alias, "never-removed", further)
    differing = [key for key, word in wanted.reports.items() if found.reports.get(key) != word]
    if differing and not judgement.violations:
        key = differing[0]
        said = (
            f"Its {key} is {found.reports.get(key, 'not set')}, and {wanted.reports[key]} in the clean run."
        )
        for root in history.with_role(now.state, "root")[-1:]:
            judgement.fail(root, "other-status", f"{said} {last_seen}")
    _extra_objects(judgement, wanted, found, last_seen)
    blamed = {naming.base(violation.alias) for violation in judgement.violations}
    for alias, obj, difference in contents.compare(history, wanted.contents, now.state):
        if alias not in blamed:
            judgement.fail(obj, "other-contents", f"{difference} {last_seen}")


def _extra_objects(judgement: Judgement, wanted: EndState, found: EndState, last_seen: str) -> None:
    if wanted.allowed is None:
        return
    for alias, count in Counter(alias.removesuffix(GATED) for alias in found.made).items():
        limit = wanted.allowed.get(alias, 0)
        if limit is not None and count > limit and alias not in wanted.gone:
            message = f"The trial ends with {count}, and the clean run with {limit or 'none'}. {last_seen}"
            judgement.fail(alias, "extra-object", message)


def _last_seen(history: History, until: float, waited: float) -> str:
    if not history.job.is_operator:
        return f"The exit statuses were: {', '.join(str(e.code) for e in history.exits if e.at <= until)}."
    said = f"It got no further in {waited:.0f} s."
    last = {request.write: request for request in history.requests if request.alias and request.at <= until}
    for request in sorted((r for r in last.values() if r.error), key=lambda r: r.at)[-1:]:
        what = f"{request.verb} {naming.shown(request.alias)}"
        return f"{said} Its last try to {what} got {request.code}: {request.error[:200]}"
    return said


CHECK = Check(
    name="progress",
    rule="An operator, or a client that is run again, reaches the clean run's objects and contents.",
    premise="No fault deleted, failed or edited part of the job. After a 4xx refusal or an eviction, "
    "an operator may report failure instead.",
    causes={
        "rerun-failed": Cause(
            "fails when it is run again", "The last rerun reports failure.", (*_STUCK, "false-failure")
        ),
        "never-made": Cause("is missing after a fault", "An object of the clean run is not there.", _STUCK),
        "left-gated": Cause("is left gated after a fault", "A pod keeps its scheduling gate.", _STUCK),
        "never-removed": Cause("is still there after a fault", "The clean run deletes it again.", DIFFERING),
        "extra-object": Cause("is left over after a fault", "No clean run ends with as many.", DIFFERING),
        "other-contents": Cause(
            "has other contents after a fault", "A field differs that the clean runs agree on.", DIFFERING
        ),
        "other-status": Cause("ends in another state", "The root's status reports otherwise.", DIFFERING),
    },
    judge=_judge,
    outstanding=_outstanding,
    needs=("returns",),
    needs_in_words="--rerun, or an operator",
    compares=True,
    order=3,
)
