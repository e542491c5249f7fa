"""A finalizer or a clean-up command may start a pod and wait for its end, which a simulated pod lacks."""

from typing import TYPE_CHECKING

from killpoint.base import loop
from killpoint.checks import finalizers
from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model import naming

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_RUNS_FOR = 0.5  # seconds, in which the collector takes a pod that only lost a race with the deletion


def complete(trial: "Trial") -> None:
    """Complete the pods that were made for the job's deletion, while something holds that up."""
    history, since = trial.history, _deletion_began(trial)
    if since is None:
        return
    ended = {each.uid for each in history.of(e.CleanUpCompleted)}
    for uid, life in history.lives().items():
        is_due = since < life[0].at and life[-1].at < trial.recorder.now() - _RUNS_FOR
        if is_due and uid not in ended and _cannot_end(trial, life[-1]) and _is_held_up(trial):
            pod, seen = life[-1].object, len(history.versions)
            loop.run(trial.testbed.cluster.finish_pod(pod, failed=False))
            trial.recorder.record(e.CleanUpCompleted(uid=uid, seen=seen))
            trial.recorder.remark(
                f"killpoint completed {naming.shown(history.alias(pod))}, which was made for the job's "
                "deletion and ran nothing. What its containers would have deleted is still there"
            )


def _deletion_began(trial: "Trial") -> float | None:
    history = trial.history
    if history.job.cleanup:
        return next((start.at for start in history.of(e.Start) if start.actor == e.CLEANUP), None)
    if not history.of(e.Deleted):
        return None
    lives = history.all_lives()
    going = [
        [
            version.at
            for version in lives.get(uid, ())
            if version.deleted or objects.terminating(version.object)
        ]
        for uid in history.roots
    ]
    return max(times[0] for times in going) if going and all(going) else None


def _is_held_up(trial: "Trial") -> bool:
    is_cleaning = any(actor.name == e.CLEANUP and actor.running for actor in trial.other_actors)
    return is_cleaning or bool(finalizers.held(trial.history.state()))


def _cannot_end(trial: "Trial", version: e.Version) -> bool:
    """Whether it is a pod that is meant to end, and in which nothing runs that could."""
    if version.deleted or not objects.is_pod(version.object) or objects.terminating(version.object):
        return False
    pod = trial.recorder.latest[objects.uid(version.object)].object
    if pod["spec"].get("restartPolicy", "Always") == "Always" or trial.history.plays(pod, "placeholders"):
        return False
    if trial.testbed.cluster.has_pod_logs:  # its containers really run
        return bool(objects.pull_failure(pod))
    return objects.phase(pod) == "Running" and not trial.containers.runs_in(pod)
