"""Moves that make, end and recover gangs."""

import time
from dataclasses import dataclass

from killpoint.base.errors import UsageError
from killpoint.checks import placeholders, recovery_order
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import gangs
from killpoint.model.history import RECOVERED, State
from killpoint.scenarios.lifecycle import require_images
from killpoint.scenarios.quiescence import come_to_rest
from killpoint.trial.trial import PATIENCE, Trial, Unanswerable

_GAP = 1.1  # creation times have whole seconds
_LATE_IN_A_SECOND = 0.75
_TIE_TRIES = 5


@dataclass(frozen=True)
class EndDriver:
    """Fail the driver and keep it, or delete it, and wait for its placeholders to go."""

    failed: bool

    def play(self, trial: Trial) -> None:
        drivers = set(map(objects.uid, trial.find("driver")))
        lost = trial.testbed.pace.lost
        (trial.fail if self.failed else trial.delete)("driver")
        trial.wait(lambda state: all(objects.finished(state[uid]) for uid in drivers & set(state)), PATIENCE)
        seconds = placeholders.LIMIT + trial.history.settle
        trial.wait(lambda state: not trial.history.cast(state, "placeholders"), seconds)
        if slowed := round(trial.testbed.pace.lost - lost, 1):
            trial.recorder.act("slowed", seconds=slowed)


@dataclass(frozen=True)
class CreateGangs:
    """Make gangs from the job's file: each driver first, in its executors' second or well before."""

    count: int
    tied: bool = False
    executors: bool = True

    def play(self, trial: Trial) -> None:
        first = len(trial.history.did("create-gang"))
        numbers = range(first, first + self.count)
        if self.tied:
            made = [_tied(trial, number) for number in numbers]
        else:
            read = [_read(trial, number) for number in numbers]
            waiting = [
                (_put(trial, driver), executors if self.executors else []) for driver, executors in read
            ]
            time.sleep(_GAP if self.executors else 0)
            made = [_complete(trial, *gang) for gang in waiting]
        for pods in made:
            members = list(map(objects.uid, pods))
            trial.recorder.act("create-gang", members[0], members=members, tied=self.tied)
        trial.catch_up()


def _tied(trial: Trial, number: int) -> list[Object]:
    """A busy machine can miss the driver's second. The recoverer is down, so the gang can be made again."""
    for tries_left in reversed(range(_TIE_TRIES)):
        driver, executors = _read(trial, number)
        if (fraction := time.time() % 1) > _LATE_IN_A_SECOND or tries_left < _TIE_TRIES - 1:
            time.sleep(1 - fraction)
        pods = _complete(trial, _put(trial, driver), executors)
        if len({pod["metadata"]["creationTimestamp"] for pod in pods[:2]}) == 1 or not tries_left:
            break
        trial.api.discard(pods)
        trial.recorder.deleted("Pod", trial.history.namespace)
    return pods


def _complete(trial: Trial, driver: Object, executors: list[Object]) -> list[Object]:
    for pod in executors:
        pod["metadata"]["ownerReferences"] = [objects.owner_reference(driver)]
    return [driver, *(_put(trial, pod) for pod in executors)]


def _read(trial: Trial, number: int) -> tuple[Object, list[Object]]:
    path = trial.job.gang
    assert path
    pods = trial.read(path, id=f"{trial.history.namespace}-{number}")
    drivers = [pod for pod in pods if gangs.task_groups(pod) and trial.history.plays(pod, "driver")]
    if len(drivers) != 1 or not all(objects.is_pod(pod) and gangs.application(pod) for pod in pods):
        raise UsageError(
            f"{path}: expected pods with a label …/app-id, of which one has the role driver "
            "and an annotation …/task-groups"
        )
    if str(number) not in gangs.application(drivers[0]).partition(trial.history.namespace)[2]:
        raise UsageError(f"{path}: put {{id}} in each pod's name and app-id, so that many gangs can be made")
    return drivers[0], [pod for pod in pods if pod is not drivers[0]]


def _put(trial: Trial, pod: Object) -> Object:
    assert trial.job.gang
    return trial.put(pod, trial.job.gang)


@dataclass(frozen=True)
class AwaitMembers:
    """Wait until every gang runs."""

    def play(self, trial: Trial) -> None:
        members = [uid for made in trial.history.did("create-gang") for uid in made.detail["members"]]

        def running(state: State) -> bool:
            require_images(state[uid] for uid in members if uid in state)
            return all(uid in state and objects.phase(state[uid]) == "Running" for uid in members)

        if not trial.wait(running, PATIENCE):
            raise Unanswerable(f"the gangs' pods were not all running after {PATIENCE:g} s")


@dataclass(frozen=True)
class AwaitRecovery:
    def play(self, trial: Trial) -> None:
        history = trial.history
        come_to_rest(trial, RECOVERED)

        def progress() -> tuple[int, int]:
            return len(history.writes()), len(history.lives())  # the proxy may not see its writes

        # The time allowed runs from the last placeholder: a recoverer that is still making them is not done.
        for _ in range(int(PATIENCE)):
            before = progress()
            whole = trial.wait(lambda state: recovery_order.whole(history, state), history.settle)
            if whole or before == progress():
                break
        trial.catch_up()
        trial.mark(RECOVERED)
