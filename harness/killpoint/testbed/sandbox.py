"""What isolates a trial: a namespace, a queue with each scheduler, and clean-up of both."""

import secrets
from collections.abc import Callable, Collection, Sequence

from killpoint.clusters.base import Cluster
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.schedulers.base import Scheduler
from killpoint.testbed.clock import Clock

_LOOK = 2.0


class Sandbox:
    def __init__(self, cluster: Cluster, schedulers: Sequence[Scheduler]) -> None:
        self.name = f"kp-{secrets.token_hex(4)}"
        self.schedulers = schedulers
        self.queues: list[Object] = []
        self._cluster = cluster
        self._api = cluster.api

    def open(self, flavor: str) -> None:
        self._cluster.create_namespace(self.name)
        for scheduler in self.schedulers:
            self.queues += scheduler.create_queue(self.name, flavor)

    def share_queues(self, namespace: str) -> list[Object]:
        """For a job that is not in this namespace. Returns what is new."""
        if namespace in map(objects.namespace, self.queues):
            return []
        made = [queue for each in self.schedulers for queue in each.share_queue(self.name, namespace)]
        self.queues += made
        return made

    def place(self, obj: Object, moved: Collection[str] = ()) -> Object:
        """Put a manifest into this namespace, if it names none or one of `moved`."""
        if not self._api.resource(obj["apiVersion"], obj["kind"]).namespaced:
            obj["metadata"].pop("namespace", None)
        elif objects.namespace(obj) in ("", *moved):
            obj["metadata"]["namespace"] = self.name
        return obj

    def has_room(
        self, scheduler: Scheduler, seconds: float, clock: Clock, made: Callable[[Object], None]
    ) -> bool:
        """Whether a second job that needs the whole queue is admitted. No status field says so reliably."""
        probe = self._api.create(self.place(scheduler.probe(self.name)))
        made(probe)
        try:
            deadline = clock.now() + seconds
            while not self._api.reaches(probe, scheduler.admitted, min(_LOOK, deadline - clock.now())):
                if clock.now() > deadline:
                    return False
            return True
        finally:
            self._api.discard([probe])

    def close(self) -> None:
        for queue in reversed(self.queues):
            self._api.delete(queue)
        self._cluster.release_namespace(self.name)
