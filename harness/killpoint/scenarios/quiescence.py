"""Waiting until the subject has done what it is going to do."""

from killpoint.checks import pending, progress
from killpoint.kube import objects
from killpoint.model.history import FINISHED, SETTLED, State
from killpoint.trial import diagnosis
from killpoint.trial.trial import Trial, Unanswerable

# How long a subject must be idle to count as done. The clean run does not know what is still to come.
CALM_CLEAN = 1.0
_CALM = 0.2
_RELAPSES = 2
_BACK_OFFS = 50


def come_to_rest(trial: Trial, phase: str) -> None:
    """Wait until the subject has got through this phase, or has had its time, and is quiet."""
    history, subject, injector = trial.history, trial.subject, trial.injector
    # A scheduler's writes differ from run to run, so they are not waited for.
    plan = history.plan if trial.job.has_program else []
    steps = [step for step in plan if step.phase == phase and not (step.varies or step.behind)]

    def is_through(state: State) -> bool:
        if trial.follow_ups.awaited or not subject.running:
            return not trial.follow_ups.awaited
        if history.baseline is None:
            return all(map(injector.took, steps))
        # After a fault the way may be another, and only the end state counts.
        return (
            not (injector.is_due(phase) or injector.refusing)
            and (injector.struck or all(map(injector.took, steps)))
            and progress.reached(history, phase, state, trial.recorder.now())
        )

    for _ in range(_RELAPSES + 1):
        if not (was_through := trial.wait(is_through, history.settle)) and trial.follow_ups.awaited:
            trial.follow_ups.abandon()
            was_through = trial.wait(is_through, history.settle)
        if subject.running:
            _await_silence(trial, phase)
            if _is_suspending(history.state()):
                trial.wait(lambda state: not _is_suspending(state), history.settle)
                _await_silence(trial, phase)
        # A late write can undo the end state. The subject has its time to mend that too.
        if not was_through or is_through(history.state()):
            break
    if trial.job.is_operator and not subject.running:
        raise Unanswerable(diagnosis.exited(history, trial.proxy.unauthorized))
    trial.catch_up()


def _is_suspending(state: State) -> bool:
    """Whether a suspended object still has pods. An operator may delete them on a timer, as KubeRay does."""
    suspended = {
        uid for uid, obj in state.items() if isinstance(spec := obj.get("spec"), dict) and spec.get("suspend")
    }
    return any(
        owner["uid"] in suspended
        for pod in filter(objects.is_pod, state.values())
        if not (objects.finished(pod) or objects.terminating(pod))
        for owner in objects.owners(pod)
    )


def _await_silence(trial: Trial, phase: str) -> None:
    history, roles = trial.history, trial.job.roles
    if not trial.faults:
        # With no driver to wait for, only a long silence shows that an operator is not between two steps.
        calm = min(CALM_CLEAN if roles.driver or roles.finisher else history.settle, history.settle)
        if not trial.wait(lambda _: True, history.settle + 3 * calm, calm=calm):
            trial.recorder.act("restless")
        elif trial.patient and phase in (SETTLED, FINISHED) and calm < history.settle:
            # A restart can skip a timer or a rate limit. What comes early then must not look like a defect.
            trial.wait(lambda _: True, 2 * history.settle, calm=history.settle)
        return
    # What a fault makes a subject do twice comes after the end state looks right.
    stage = history.stage(trial.recorder.now())
    is_hit = any(f.fired_at is not None and history.stage(f.fired_at) == stage for f in history.faults)
    calm = min(CALM_CLEAN if history.baseline and is_hit else _CALM, history.settle)
    for _ in range(_BACK_OFFS):
        failures = _await_retries(trial)
        trial.wait(lambda _: True, calm if history.restless else history.settle, calm=calm)
        if failures == trial.proxy.retries.failures:
            return


def _await_retries(trial: Trial) -> int:
    """Give the subject its time to follow up each request that has failed. Returns the failures so far."""
    retries = trial.proxy.retries
    failures = retries.failures
    if awaited := set(retries.awaited):
        trial.wait(lambda _: not (trial.subject.running and awaited & retries.awaited), trial.history.settle)
        retries.awaited -= awaited
    return failures


def await_order(trial: Trial, *, owners: bool = False) -> None:
    """Give what is wrong its time to be put right, unless the clean runs show that it never is."""
    history = trial.history
    lasting = set(history.baseline.unmended if history.baseline else ())
    trial.wait(lambda state: pending.find(history, state, owners=owners) <= lasting, history.settle)
