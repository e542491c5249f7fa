"""Moves that make, end and recover gangs."""

import time
from dataclasses import dataclass

from killpoint.base.errors import Unanswerable, UsageError
from killpoint.checks import placeholders
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import gangs
from killpoint.model.history import State
from killpoint.scenarios.lifecycle import require_images
from killpoint.trial.trial import Trial
from killpoint.trial.waiter import CLUSTER_SECONDS

_GAP = 1.1  # creation times have whole seconds
_LATE_IN_A_SECOND = 0.75
_TIE_TRIES = 5


@dataclass(frozen=True)
class EndDriver:
    """Fail the driver and keep it, or delete it, and wait for its placeholders to go."""

    failed: bool

    def play(self, trial: Trial) -> None:
        drivers = set(map(objects.uid, trial.controls.find("driver")))
        lost = trial.testbed.clock.lost
        (trial.controls.fail if self.failed else trial.controls.delete)("driver")
        trial.waiter.until(
            lambda state: all(objects.finished(state[uid]) for uid in drivers & set(state)), CLUSTER_SECONDS
        )
        seconds = placeholders.LIMIT + trial.history.job.times.settle
        trial.waiter.until(lambda state: not trial.history.with_role(state, "placeholders"), seconds)
        if slowed := round(trial.testbed.clock.lost - lost, 1):
            trial.recorder.record(e.Slowed(seconds=slowed))


@dataclass(frozen=True)
class CreateGangs:
    """Make gangs from the job's file: each driver first, in its executors' second or well before."""

    count: int
    tied: bool = False
    executors: bool = True

    def play(self, trial: Trial) -> None:
        first = len(trial.history.of(e.GangCreated))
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
            trial.recorder.record(e.GangCreated(uid=members[0], members=members, tied=self.tied))
        trial.waiter.catch_up()


def _tied(trial: Trial, number: int) -> list[Object]:
    """A busy machine can miss the driver's second. The recoverer is down, so the gang can be made again."""
    for tries_left in reversed(range(_TIE_TRIES)):
        driver, executors = _read(trial, number)
        if (fraction := time.time() % 1) > _LATE_IN_A_SECOND or tries_left < _TIE_TRIES - 1:
            time.sleep(1 - fraction)
        pods = _complete(trial, _put(trial, driver), executors)
        if len({pod["metadata"]["creationTimestamp"] for pod in pods[:2]}) == 1 or not tries_left:
            break
        trial.testbed.cluster.api.discard(pods)
        trial.lag.expect_deletion("Pod", trial.history.namespace)
    return pods


def _complete(trial: Trial, driver: Object, executors: list[Object]) -> list[Object]:
    for pod in executors:
        pod["metadata"]["ownerReferences"] = [objects.owner_reference(driver)]
    return [driver, *(_put(trial, pod) for pod in executors)]


def _read(trial: Trial, number: int) -> tuple[Object, list[Object]]:
    path = trial.history.job.gang
    assert path
    pods = trial.workload.read(path, id=f"{trial.history.namespace}-{number}")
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
    return trial.workload.put(pod, trial.history.job.gang)


@dataclass(frozen=True)
class AwaitMembers:
    """Wait until every gang runs."""

    def play(self, trial: Trial) -> None:
        members = [uid for made in trial.history.of(e.GangCreated) for uid in made.members]

        def running(state: State) -> bool:
            require_images(trial, [state[uid] for uid in members if uid in state])
            return all(uid in state and objects.phase(state[uid]) == "Running" for uid in members)

        if not trial.waiter.until(running, CLUSTER_SECONDS):
            raise Unanswerable(f"the gangs' pods were not all running after {CLUSTER_SECONDS:g} s")
