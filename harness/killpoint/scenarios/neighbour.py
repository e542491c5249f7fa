"""The second job of `--bystander`."""

from dataclasses import dataclass

from killpoint.base.errors import Unanswerable
from killpoint.model import events as e
from killpoint.model import naming
from killpoint.model.job import NAMESPACE
from killpoint.scenarios.lifecycle import Start
from killpoint.trial.actor import Actor
from killpoint.trial.installed import InstalledSubject
from killpoint.trial.trial import Trial


@dataclass(frozen=True)
class StartNeighbour:
    """Run it until it is at rest. A client that follows its pods goes on doing so."""

    def play(self, trial: Trial) -> None:
        history, job, waiter = trial.history, trial.history.job, trial.waiter
        if not job.bystander or trial.deletion == NAMESPACE:  # it would go with the namespace
            return
        if job.is_operator:
            trial.listener.serves_neighbour = True
            Start().play(trial)
            trial.leases.has_neighbour = True
            trial.workload.submit_neighbour()
            actor: Actor | InstalledSubject = trial.subject
        else:
            actor = trial.start_actor(e.NEIGHBOUR, job.command, naming.neighbour_id(history.namespace))

        def has_made(_: object) -> bool:
            return any(request.actor == e.NEIGHBOUR and request.creates for request in history.of(e.Request))

        waiter.until(lambda state: has_made(state) or not actor.running, job.times.patience)
        waiter.until(lambda _: waiter.silence >= job.times.settle or not actor.running, 4 * job.times.settle)
        if any(exit.code for exit in history.of(e.Exit)) or not has_made(None):
            raise Unanswerable("the second job, for --bystander, did not start")
        waiter.catch_up()
        for uid in history.lives():
            trial.recorder.record(e.Given(uid=uid, origin="neighbour"))
        trial.listener.serves_neighbour = False
