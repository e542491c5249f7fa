"""Moves that take a job to its end, and past it."""

from dataclasses import dataclass

from killpoint.checks import quota
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import end_states, naming
from killpoint.model import events as e
from killpoint.model.history import History, State
from killpoint.scenarios import clients
from killpoint.scenarios.deletion import probe
from killpoint.trial.trial import Trial
from killpoint.trial.waiter import CLUSTER_SECONDS, PAUSE


def why_unfinished(history: History) -> str:
    roles = history.job.roles
    why = "no pod that is meant to end ran. --role driver=SELECTOR says which pods to end"
    if roles.has_finisher:
        why = f"no {'finisher' if roles.finisher else 'driver'} pod ran"
    for pod in (life[-1].object for life in history.lives().values()):
        if history.plays(pod, "finisher") and not objects.is_bound(pod):
            why = f"no node took {naming.shown(history.alias(pod))}"
    return f"the job's finish and failure were never reached: {why}"


def cannot_finish(clean: History) -> str | None:
    has_one = any(clean.plays(life[-1].object, "finisher") for life in clean.lives().values())
    return None if has_one else why_unfinished(clean)


def has_not_ended(finished: History) -> str | None:
    why = "the subject does not record that the job has ended"
    if (mark := finished.mark(e.FINISHED)) and not finished.with_role(finished.state(mark.seen), "root"):
        why = "its root is gone once the job has ended"
    return None if end_states.has_ended(finished) else f"what follows the job's end was never reached: {why}"


def _is_counted(pod: Object) -> bool:
    """The Job controller takes a second to count an ended pod, which must not come off the subject's time."""
    return objects.finished(pod) and "batch.kubernetes.io/job-tracking" not in objects.finalizers(pod)


@dataclass(frozen=True)
class Finish:
    """End the pods whose end ends the job, and let the subject wind it up."""

    failed: bool

    def play(self, trial: Trial) -> None:
        history, waiter = trial.history, trial.waiter
        wanted = history.baseline.finishers if history.baseline else 0

        def are_running(state: State) -> bool:
            pods = history.with_role(state, "finisher")
            is_starting = any(objects.phase(pod) == "Pending" and objects.is_bound(pod) for pod in pods)
            running = sum(objects.phase(pod) == "Running" for pod in pods)
            return running >= wanted if wanted else bool(running) and not is_starting

        are_due = wanted or (trial.testbed.cluster.pods_start_slowly and trial.controls.find("finisher"))
        waiter.until(are_running, CLUSTER_SECONDS if are_due else history.job.times.settle)
        if not (pods := [pod for pod in trial.controls.find("finisher") if objects.phase(pod) == "Running"]):
            return trial.recorder.record(e.Unreached(reason=why_unfinished(history)))
        trial.recorder.record(e.FinishBegan())
        for pod in sorted(pods, key=history.alias):  # the same order in every trial
            trial.controls.finish(pod, failed=self.failed, planned=True)
        uids = set(map(objects.uid, pods))
        waiter.until(lambda state: all(_is_counted(state[uid]) for uid in uids & set(state)), CLUSTER_SECONDS)
        waiter.for_phase(e.FINISHED)
        clients.ask_outcome(trial)
        if quota.idle_holders(history, history.state()):
            probe(trial, e.FINISHED, is_clear=False)
        return waiter.mark(e.FINISHED)


@dataclass(frozen=True)
class TidyUp:
    """Delete what has finished, and then restart the subject. Neither may bring the job back."""

    def play(self, trial: Trial) -> None:
        if reason := has_not_ended(trial.history):
            return trial.recorder.record(e.Unreached(reason=reason))
        trial.controls.tidy()
        trial.waiter.catch_up()
        trial.waiter.for_silence(PAUSE)
        trial.controls.restart()
        trial.waiter.for_phase(e.TIDIED)
        return trial.waiter.mark(e.TIDIED)
