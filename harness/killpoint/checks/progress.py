"""The check `progress`."""

from collections import Counter
from itertools import combinations

from killpoint.checks.base import DIFFERING, MISSING, Cause, Check, Judgement, Moment, Violation
from killpoint.kube import objects
from killpoint.model import contents, end_states, last_words, naming, outcomes
from killpoint.model import events as e
from killpoint.model.baseline import EndState
from killpoint.model.end_states import GATED
from killpoint.model.history import History

_STUCK = (*MISSING, *DIFFERING, "no-owner")  # a subject that stops short does not add its owners either


def _judge(judgement: Judgement) -> None:
    history = judgement.history
    if history.mark(e.SETTLED) is None:
        return judgement.inconclusive("the job never settled")
    for mark in history.compared_marks():
        now = Moment(mark.name, history.state(mark.seen), mark.at)
        own = None if history.faults else end_states.of(history, now.state, now.at)
        wanted, controls = (
            own or end_states.expected(history, mark.name),
            end_states.controls(history, mark.name, now.at),
        )
        if wanted is None or not (wanted.made or wanted.gone or wanted.reports):
            return judgement.skip("the clean run left no object to compare with")
        judgement.examined += len(wanted.made) + len(wanted.gone)
        _rerun(judgement, now)
        _lost_claims(judgement, wanted, now)
        _compare_with_any(judgement, wanted, controls, now, _last_seen(history, mark.at, mark.waited))
        if not judgement.violations:
            continue
        if reason := end_states.excuse(history, mark.name, mark.at, has_control=bool(controls)):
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
    history = judgement.history
    if not (now.is_alive and (wanted := end_states.expected(history, now.phase))):
        return
    controls = end_states.controls(history, now.phase, now.at)
    if not end_states.excuse(history, now.phase, now.at, has_control=bool(controls)):
        _compare_with_any(judgement, wanted, controls, now, "")
    elif history.job.is_operator and not controls:
        _unreplaced(judgement, wanted, now)


def _unreplaced(judgement: Judgement, wanted: EndState, now: Moment) -> None:
    """No rule asks for a lost object back. But this trial may be a control, and has to show if it comes."""
    history = judgement.history
    roots, made = history.with_role(now.state, "root"), history.made()
    if any(not (objects.terminating(root) or outcomes.ended(root)) for root in roots):
        lost = {naming.base(made[each.uid].alias) for each in history.of(e.Deleted) if each.uid in made}
        for alias in lost.intersection(end_states.missing(wanted, end_states.made(history, now.state))):
            judgement.fail(alias, "never-made", "")


def _lost_claims(judgement: Judgement, wanted: EndState, now: Moment) -> None:
    """A claim that is made again looks the same, and its data is gone."""
    history = judgement.history
    replaced = max((each.at for each in history.of(e.RootReplaced) if each.at <= now.at), default=0)
    usual = {step.write for step in history.plan if step.phase != e.END and not step.behind}
    for rewound in history.of(e.Rewound)[:1]:
        claims = {
            (made.namespace, made.name)
            for made in history.made().values()
            if made.kind == "PersistentVolumeClaim" and replaced < made.at < rewound.at
            if naming.base(made.alias) in wanted.made
        }
        for write in (w for w in history.writes() if w.verb == "delete" and rewound.at < w.at <= now.at):
            is_claim = write.kind == "PersistentVolumeClaim" and (write.namespace, write.name) in claims
            if is_claim and write.write not in usual:
                message = f"Shown the cluster as it was {rewound.moment}, the subject deleted it."
                judgement.fail(write.alias, "claim-deleted", message)


def _compare_with_any(
    judgement: Judgement, clean: EndState, controls: list[EndState], now: Moment, last_seen: str
) -> None:
    """A crash can lose a write, so that an edit or a deletion takes effect as if it had come earlier."""
    history = judgement.history
    if not controls:
        return _compare(judgement, clean, now, last_seen)

    def differences(wanted: EndState) -> list[Violation]:
        _compare(
            other := Judgement(judgement.check, history), wanted, now, last_seen, "the trial with no crash"
        )
        return other.violations

    found = differences(controls[0])
    if not found:  # where a race decides how the controls end, what they all agree on can be next to nothing
        each = [differences(EndState(made=made, reports=reports)) for made, reports in controls[0].endings]
        found = min(each, key=len, default=[])
    for alias in set(end_states.of(history, now.state, now.at).failed) - set(controls[0].failed):
        message = f"It has failed, and the trial with no crash removes or replaces it. {last_seen}"
        (other := Judgement(judgement.check, history)).fail(alias, "never-removed", message)
        found += other.violations
    for earlier in controls[1:]:
        wrong = {naming.base(violation.alias) for violation in differences(earlier)}
        found = [violation for violation in found if naming.base(violation.alias) in wrong]
    if not (found and _may_be_as_clean(history, controls[0], clean, now) and not differences(clean)):
        judgement.violations += found
    return None


def _may_be_as_clean(history: History, control: EndState, clean: EndState, now: Moment) -> bool:
    """Whether the subject may simply have made again what was lost.

    It may not if it ends the job for that loss, and had already recorded all that it makes.
    """
    if any(isinstance(each, e.Edited) or each.uid in now.state for each in history.meddling(now.at)):
        return False
    crashed = max(history.fired().values())
    stored = {step.key for step, w in zip(history.steps(), history.writes(), strict=False) if w.at <= crashed}
    due = {step.key for step in history.plan if step.phase == now.phase and not (step.varies or step.behind)}
    ends_job = any(map(outcomes.is_failure, set(control.reports.values()) - set(clean.reports.values())))
    return not (ends_job and due <= stored)


def _compare(
    judgement: Judgement, wanted: EndState, now: Moment, last_seen: str, other: str = "the clean run"
) -> None:
    history = judgement.history
    found = end_states.of(history, now.state, now.at)
    further = f"{other.capitalize()} gets further. {last_seen}"
    lacking = end_states.missing(wanted, found.made)
    for alias in lacking:
        owner = wanted.owners.get(alias, "")
        is_implied = owner != alias and owner in lacking and owner + GATED not in found.made
        if not (is_implied and history.job.is_operator):
            judgement.fail(alias, "left-gated" if alias + GATED in found.made else "never-made", further)
    for alias in sorted(set(wanted.gone) & {alias.removesuffix(GATED) for alias in found.made}):
        again = f"The subject deleted it and made it again, and {other} ends without it. {last_seen}"
        judgement.fail(alias, "never-removed", again if _is_made_again(history, alias, now) else further)
    differing = [key for key, word in wanted.reports.items() if found.reports.get(key) != word]
    if differing and not judgement.violations:
        key = differing[0]
        said = f"Its {key} is {found.reports.get(key, 'not set')}, and {wanted.reports[key]} in {other}."
        for root in history.with_role(now.state, "root")[-1:]:
            judgement.fail(root, "other-status", f"{said} {last_seen}")
    _extra_objects(judgement, wanted, found, last_seen, other)
    blamed = {naming.base(violation.alias) for violation in judgement.violations}
    for alias, obj, difference in contents.compare(history, wanted.contents, now.state, other):
        if alias not in blamed:
            judgement.fail(obj, "other-contents", f"{difference} {last_seen}")


def _is_made_again(history: History, alias: str, now: Moment) -> bool:
    writes = [w for w in history.writes() if naming.base(w.alias) == alias and w.at <= now.at]
    return any(w.verb == "delete" and later.creates for w, later in combinations(writes, 2))


def _extra_objects(
    judgement: Judgement, wanted: EndState, found: EndState, last_seen: str, other: str
) -> None:
    if wanted.allowed is None:
        return
    for alias, count in Counter(alias.removesuffix(GATED) for alias in found.made).items():
        limit = wanted.allowed.get(alias, 0)
        if limit is not None and count > limit and alias not in wanted.gone:
            message = f"The trial ends with {count}, and {other} with {limit or 'none'}. {last_seen}"
            judgement.fail(alias, "extra-object", message)


def _last_seen(history: History, until: float, waited: float) -> str:
    if not history.job.is_operator:
        return f"The exit statuses were: {', '.join(str(x.code) for x in history.exits if x.at <= until)}."
    since = min(history.fired().values(), default=0)  # a refusal before the fault did not stop it
    said = f"It got no further in {waited:.0f} s."
    failed = last_words.failed_write(history, since, until)
    return f"{said} Its last try to {failed}" if failed else said


CHECK = Check(
    name="progress",
    rule="An operator, or a client that is run again, reaches the clean run's objects and contents. "
    "After an edit or a loss, it reaches those of a trial that had that alone.",
    premise="The root was not deleted. After a 4xx refusal or an eviction, "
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
        "claim-deleted": Cause(
            "is deleted while its job needs it", "After `rewind`, the subject deletes a live claim.", _STUCK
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
