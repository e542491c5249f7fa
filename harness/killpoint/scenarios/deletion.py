"""Moves that end a job's life: delete the root, and see what goes with it."""

from dataclasses import dataclass
from functools import partial

from killpoint.checks import finalizers
from killpoint.kube import objects
from killpoint.model import owners
from killpoint.model.history import END, State
from killpoint.node.flavors import FLAVORS
from killpoint.scenarios import cleanup
from killpoint.scenarios.quiescence import come_to_rest
from killpoint.schedulers.base import Scheduler
from killpoint.testbed.sandbox import Sandbox
from killpoint.trial.trial import PATIENCE, Trial

_PROBE_BESIDE_LEAK = 2.0


@dataclass(frozen=True)
class DeleteRoot:
    def play(self, trial: Trial) -> None:
        trial.keep_evidence()
        if trial.job.cleanup:
            cleanup.run(trial)
        else:
            for root in trial.find("root"):
                trial.remove(root, planned=True)
        trial.recorder.act("delete-root")
        trial.catch_up()  # or nothing would seem due for collection yet


@dataclass(frozen=True)
class AwaitCollection:
    """Wait until nothing remains or what remains will stay, and see whether the queue has room again."""

    def play(self, trial: Trial) -> None:
        history = trial.history

        def collected(state: State) -> bool:
            return not owners.Graph(history, state).doomed()

        if _is_stuck(trial):
            return trial.mark(END)
        if history.state() and not (trial.subject.running or trial.testbed.cluster.has_small_nodes):
            trial.make_way()  # all that is left is to wait, and no real node is kept from others
        is_clear = trial.wait(lambda state: not state, history.settle)
        come_to_rest(trial, END)
        for scheduler in trial.sandbox.schedulers:
            probe(trial, scheduler, "probe", is_clear=is_clear)
        trial.catch_up()
        trial.wait(collected, history.settle)  # a scheduler can make a placeholder for a pod that is gone
        return trial.mark(END)


def _is_stuck(trial: Trial) -> bool:
    """Wait for the collector and for finalizers. True if all that is left to go waits for a finalizer."""
    history, baseline = trial.history, trial.history.baseline
    took = baseline.deletion_seconds if baseline else None

    def waiting_for(state: State) -> set[str]:
        graph, held = owners.Graph(history, state), finalizers.held(state)
        found = set()
        for uid in graph.doomed():
            names = [
                n
                for each in ({uid} | graph.ancestors(state[uid])) & set(held)
                for n in finalizers.owed(held[each])
            ]
            # Kueue is part of the cluster, and has the cluster's time unless it fails the clean run too.
            is_clusters = took is not None and all(name.startswith("kueue.") for name in names)
            found.add("finalizer" if names and not is_clusters else "cluster")
        return found

    def is_held() -> bool:
        return bool(finalizers.held(history.state()))

    if baseline is None:
        return not trial.wait(lambda state: not waiting_for(state), PATIENCE + history.settle) and is_held()
    # The clean run shows how long the subject's finalizers take. Behind one there may be another.
    allowed = history.settle + 2 * (took or 0)
    while trial.wait(lambda state: "cluster" not in waiting_for(state), PATIENCE):
        if not waiting_for(state := history.state()):
            return False
        if not (held := set(finalizers.held(state))):
            continue
        if not trial.wait(partial(_lacks_any, held), allowed):
            break
    return is_held()


def _lacks_any(held: set[str], state: State) -> bool:
    return not held <= set(finalizers.held(state))


def probe(trial: Trial, scheduler: Scheduler, what: str, *, is_clear: bool) -> None:
    """Record whether a job that needs the whole queue starts. It is expected to where nothing is left."""
    seconds = PATIENCE if is_clear else _PROBE_BESIDE_LEAK
    admitted = trial.sandbox.has_room(
        scheduler, seconds, trial.testbed.pace, lambda o: trial.history.given.append(objects.uid(o))
    )
    if control := is_clear and not admitted:  # tells a queue that is held from a scheduler that is stuck
        fresh = Sandbox(trial.testbed.cluster, [scheduler])
        try:
            fresh.open(FLAVORS[0])
            control = fresh.has_room(scheduler, seconds, trial.testbed.pace, lambda _: None)
        finally:
            fresh.close()
    trial.recorder.act(what, scheduler=scheduler.name, admitted=admitted, seconds=seconds, control=control)
