"""Waiting for a client to exit, and asking a subject for its outcome."""

from dataclasses import dataclass

from killpoint.base.errors import Unanswerable
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.trial.trial import Trial
from killpoint.trial.waiter import PAUSE

_LOOK = 0.25


def run_command(trial: Trial, actor: str, command: list[str]) -> int:
    """Returns its exit status."""
    running, timeout = trial.start_actor(actor, command), trial.history.job.times.timeout
    if not trial.waiter.until(lambda _: not running.running, timeout):
        raise Unanswerable(f"the {actor} command did not end in {timeout:g} s")
    return [exit for exit in trial.history.of(e.Exit) if exit.actor == actor][-1].code


def ask_outcome(trial: Trial) -> bool | None:
    """Whether the subject believes in success. One that was killed believes nothing."""
    history = trial.history
    is_killed = not history.job.is_operator and (trial.subject.running or history.exits[-1].killed)
    return (
        run_command(trial, e.OUTCOME, history.job.outcome) == 0
        if history.job.outcome and not is_killed
        else None
    )


def await_exit(trial: Trial) -> None:
    """A client that stays to follow its pods is waiting for them to end, so they are completed."""
    subject, completed, was_waiting = trial.subject, set[str](), -1
    while not trial.waiter.until(lambda _: not subject.running, _LOOK):
        _check_timeout(trial)
        writes = len(trial.history.writes())
        # Twice in a row, or its next write may be on its way.
        if (
            is_waiting := trial.waiter.silence >= PAUSE - _LOOK and _waits_for_pods(trial)
        ) and was_waiting == writes:
            for uid, pod in trial.history.state().items():
                if uid not in completed and _can_complete(trial, pod):
                    completed.add(uid)
                    trial.controls.finish(pod, failed=False)
        was_waiting = writes if is_waiting else -1


def _check_timeout(trial: Trial) -> None:
    history, job, now = trial.history, trial.history.job, trial.recorder.now()
    allowed = job.times.timeout
    if history.fired() and not job.timeout:  # it may be backing off
        allowed += job.times.patience
    if now - trial.recorder.first_request.get(e.SUBJECT, now) > allowed:
        error = trial.waiter.hung("did not exit", allowed)
        for pod in filter(objects.is_pod, history.state().values()):
            if objects.phase(pod) == "Pending" and not objects.is_bound(pod):
                raise Unanswerable(f"{error}. It may be waiting for {objects.label(pod)}, which no node took")
        raise error


def _waits_for_pods(trial: Trial) -> bool:
    """A pause proves nothing. A client that waits has opened a watch since its last write, or polls."""
    history = trial.history
    if not (writes := history.writes()):
        return False
    since = max(writes[-1].at, history.starts[-1].at)
    kinds = {"Pod", *(life[0].object["kind"] for life in history.lives().values())}
    reads = [r.at for r in history.requests if r.at > since and r.reads_objects and r.kind in kinds]
    if any(s.at > since and s.actor == e.SUBJECT for s in trial.proxy.streams):
        return True
    if reads and reads[-1] - reads[0] >= PAUSE / 2:
        return True
    # With a watch from before, or with no request at all, only a long silence or the clean run can tell.
    is_refused = any(r.at > writes[-1].at and (r.refused or r.alias) for r in history.requests)
    if writes[-1].write in history.profile.waits_after and writes[-1].at >= since and not is_refused:
        return True
    may_wait = bool(trial.proxy.streams) and (not history.faults or bool(history.profile.waits_after))
    return may_wait and trial.waiter.silence >= history.job.times.timeout / 2


def _can_complete(trial: Trial, pod: Object) -> bool:
    if not objects.is_pod(pod) or trial.history.plays(pod, "placeholders"):
        return False
    if trial.containers.runs_in(trial.recorder.latest[objects.uid(pod)].object):  # it ends by itself
        return False
    is_service = any(objects.group_kind(owner).startswith("apps/") for owner in objects.owners(pod))
    return not is_service and (objects.phase(pod) == "Running" or bool(objects.pull_failure(pod)))


@dataclass(frozen=True)
class RunAgain:
    def play(self, trial: Trial) -> None:
        await_exit(trial)
        trial.subject.start()
