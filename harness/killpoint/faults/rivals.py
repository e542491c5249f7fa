"""Faults in which somebody else has plans for the job. Each begins at the step and ends as an errand."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from killpoint.base import polling
from killpoint.base.errors import ApiError
from killpoint.checks.finalizers import BYSTANDER
from killpoint.faults.base import Fault, Place
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import reservations
from killpoint.model.history import FaultRecord, History
from killpoint.trial.follow_ups import FollowUp

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_HIGHEST_PRIORITY = 10**9


@dataclass(frozen=True)
class Recreate(Fault):
    """An operator's root is deleted and, once it has gone, made again under the same name."""

    kind = "recreate"

    def fits(self, place: Place) -> bool:
        return place.history.job.is_operator and bool(place.cast("root"))

    def strike(self, trial: "Trial") -> None:
        root = trial.targets("root")[-1]
        trial.recorder.act(self.kind, objects.uid(root))
        trial.remove(root, planned=True)

        def make_again() -> bool:
            if trial.api.exists(root):
                return False
            trial.submit_root(name=objects.name(root))
            trial.recorder.act(self.kind, trial.history.roots[-1])
            return True

        # A finalizer needs the operator, which may be waiting for this very write.
        if not make_again():
            late = f"{objects.label(root)} had not gone in time to be made again"
            trial.follow_ups.add(FollowUp(make_again, lambda: trial.recorder.doubt(late)))


@dataclass(frozen=True)
class Evict(Fault):
    """A Workload that needs the whole queue preempts the job's, and leaves once it has been admitted."""

    kind = "evict"

    def fits(self, place: Place) -> bool:
        return bool(place.cast("root")) and any(_is_prey(place.history, obj) for obj in place.state.values())

    def strike(self, trial: "Trial") -> None:
        history, api, kueue = trial.history, trial.api, trial.testbed.scheduler("kueue")
        trial.targets("root")
        prey = next((obj for obj in history.state().values() if _is_prey(history, obj)), None)
        if prey is None:
            return
        manifest = trial.sandbox.place(kueue.probe(history.namespace))
        manifest["metadata"]["name"] = "killpoint-preemptor"
        manifest["spec"]["priority"] = _HIGHEST_PRIORITY
        trial.recorder.act(self.kind, objects.uid(prey))
        rival = api.create(manifest)
        history.given.append(objects.uid(rival))

        def seen(obj: Object) -> Object:
            return (
                trial.recorder.latest[objects.uid(obj)].object
                if objects.uid(obj) in trial.recorder.latest
                else obj
            )

        def leave() -> None:
            trial.recorder.act("end-eviction", objects.uid(prey), yielded=kueue.admitted(seen(rival)))
            api.discard([seen(rival)])
            trial.recorder.deleted("Workload", history.namespace)

        def leave_once_admitted() -> bool:
            if is_admitted := kueue.admitted(seen(rival)):
                leave()
            return is_admitted

        kueue.host.wait(
            "preempt the job", lambda: objects.holds(seen(prey), "Evicted") or kueue.admitted(seen(rival))
        )
        trial.follow_ups.add(FollowUp(leave_once_admitted, leave))

    @classmethod
    def in_vain(cls, history: History, record: FaultRecord) -> str | None:
        return None if history.did(cls.kind) else "no Workload had quota"


def _is_prey(history: History, obj: Object) -> bool:
    return (
        reservations.is_reserved(obj)
        and obj["spec"].get("queueName") == history.namespace
        and objects.uid(obj) not in history.given
        and not (objects.terminating(obj) or objects.holds(obj, "Evicted"))
    )


@dataclass(frozen=True)
class AddFinalizer(Fault):
    """Another controller puts its finalizer on the root, and is the last to let go."""

    kind = "add-finalizer"

    def fits(self, place: Place) -> bool:
        return bool(place.cast("root"))

    def strike(self, trial: "Trial") -> None:
        root = trial.targets("root")[-1]
        uid = objects.uid(root)

        def add() -> bool:
            return _set_finalizers(trial, now := trial.api.get(root), [*objects.finalizers(now), BYSTANDER])

        def let_go() -> bool:
            now = trial.recorder.latest[uid]
            if (
                not objects.terminating(now.object)
                or objects.finalizers(now.object) != [BYSTANDER]
                or now.deleted
            ):
                return now.deleted
            if is_done := _set_finalizers(trial, now.object, []):
                trial.recorder.act("remove-finalizer", uid)
            return is_done

        polling.until(add, f"{objects.label(root)} did not take a finalizer")
        trial.recorder.act(self.kind, uid)
        trial.follow_ups.add(FollowUp(let_go, awaited=False))


def _set_finalizers(trial: "Trial", obj: Object, names: list[str]) -> bool:
    """False if the object has changed since it was read."""
    try:
        patch = {"metadata": {"resourceVersion": objects.version(obj), "finalizers": names}}
        trial.recorder.expect(trial.api.patch(obj, patch))
    except ApiError as error:
        if error.code not in (404, 409):
            raise
        return False
    return True
