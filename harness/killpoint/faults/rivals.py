"""Faults in which somebody else has plans for the job. Each begins at the step, and ends in a follow-up."""

from dataclasses import dataclass

from killpoint.checks.finalizers import FOREIGN
from killpoint.faults.base import Controls, Fault, FollowUp, Place
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import reservations
from killpoint.model.history import History, PlannedFault
from killpoint.model.job import Job

_HIGHEST_PRIORITY = 10**9


@dataclass(frozen=True)
class Recreate(Fault):
    """An operator's root is deleted and, once it has gone, made again under the same name."""

    kind = "recreate"
    changes_job = True

    def fits(self, place: Place) -> bool:
        return place.history.job.is_operator and bool(place.with_role("root"))

    def inject(self, trial: Controls) -> None:
        root = trial.targets("root")[-1]
        trial.record(e.RootReplaced(uid=objects.uid(root)))
        trial.remove(root, planned=True)

        def make_again() -> bool:
            if is_gone := trial.current(root) is None:
                trial.record(e.RootReplaced(uid=objects.uid(trial.submit_again(root))))
            return is_gone

        # A finalizer needs the operator, which may be waiting for this very write.
        if not make_again():
            late = e.Inconclusive(reason=f"{objects.label(root)} had not gone in time to be made again")
            trial.later(FollowUp(make_again, lambda: trial.record(late)))


@dataclass(frozen=True)
class Evict(Fault):
    """A Workload that needs the whole Kueue queue preempts the job, and leaves once it is admitted."""

    kind = "evict"
    changes_job = True

    def lacks(self, job: Job) -> str | None:
        return None if "kueue" in job.scheduler_names else "--with kueue"

    def fits(self, place: Place) -> bool:
        return bool(place.with_role("root")) and any(
            _has_quota(place.history, o) for o in place.state.values()
        )

    def inject(self, trial: Controls) -> None:
        history = trial.history
        trial.targets("root")
        victim = next((obj for obj in history.state().values() if _has_quota(history, obj)), None)
        if victim is None:
            return
        trial.record(e.EvictionBegan(uid=objects.uid(victim), seen=len(history.versions)))
        rival = trial.ask_for_whole_queue("kueue", "killpoint-preemptor", {"priority": _HIGHEST_PRIORITY})

        def holds(obj: Object, condition: str) -> bool:
            life = history.all_lives().get(objects.uid(obj), [])
            return bool(life) and objects.holds(life[-1].object, condition)

        def leave() -> None:
            yielded = holds(rival, "Admitted")
            trial.record(
                e.EvictionEnded(uid=objects.uid(victim), seen=len(history.versions), yielded=yielded)
            )
            trial.discard(rival)

        def leave_once_admitted() -> bool:
            if is_admitted := holds(rival, "Admitted"):
                leave()
            return is_admitted

        trial.wait_for(
            lambda: holds(victim, "Evicted") or holds(rival, "Admitted"), "Kueue did not preempt the job"
        )
        trial.later(FollowUp(leave_once_admitted, leave))

    @classmethod
    def no_effect(cls, history: History, planned: PlannedFault) -> str | None:
        return None if history.of(e.EvictionBegan) else "no Workload had quota"


def _has_quota(history: History, obj: Object) -> bool:
    return (
        reservations.is_reserved(obj)
        and obj["spec"].get("queueName") == history.namespace
        and not (objects.terminating(obj) or objects.holds(obj, "Evicted"))
    )


@dataclass(frozen=True)
class AddFinalizer(Fault):
    """Another controller puts its finalizer on the root, and removes it when it is the last."""

    kind = "add-finalizer"

    def fits(self, place: Place) -> bool:
        return bool(place.with_role("root"))

    def inject(self, trial: Controls) -> None:
        root = trial.targets("root")[-1]
        uid = objects.uid(root)

        def set_finalizers(obj: Object, names: list[str]) -> bool:
            return trial.patch(
                obj, {"metadata": {"resourceVersion": objects.version(obj), "finalizers": names}}
            )

        def add() -> bool:
            now = trial.current(root) or root
            return set_finalizers(now, [*objects.finalizers(now), FOREIGN])

        def remove() -> bool:
            now = trial.history.all_lives()[uid][-1]
            if (
                now.deleted
                or not objects.terminating(now.object)
                or objects.finalizers(now.object) != [FOREIGN]
            ):
                return now.deleted
            if is_done := set_finalizers(now.object, []):
                trial.record(e.FinalizerRemoved(uid=uid))
            return is_done

        trial.wait_for(add, f"{objects.label(root)} did not take a finalizer")
        trial.record(e.FinalizerAdded(uid=uid))
        trial.later(FollowUp(remove))
