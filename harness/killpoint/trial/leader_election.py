"""Tells an operator's leader election from the Leases that it takes for a job."""

import contextlib
from collections.abc import Collection

from killpoint.base.errors import ApiError
from killpoint.kube.api import AsyncApi, Resource
from killpoint.model.events import SUBJECT, Root
from killpoint.proxy import wire
from killpoint.trial.recorder import Recorder

_LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", True)


class LeaderElection:
    """A Lease is no job's if the operator asks for it before it can know of a job."""

    def __init__(
        self, api: AsyncApi, recorder: Recorder, root_kinds: Collection[str], namespace: str
    ) -> None:
        """A command's Leases are kept in `namespace`."""
        self.namespace = namespace
        self._api = api
        self._history = history = recorder.history
        self._root_kinds = root_kinds
        self._names = recorder.leader_leases
        self._names |= {name.replace("{id}", history.namespace) for name in history.profile.leader_leases}
        self.has_neighbour = False

    def includes(self, call: wire.Call, body: bytes) -> bool:
        history = self._history
        if call.resource != wire.LEASES or not history.job.is_operator:
            return False
        name = call.name or wire.metadata(body).get("name", "")
        if name not in self._names and not self._knows_of_job():
            self._names.add(name)
        return name in self._names or call.namespace == "kube-node-lease"

    def _knows_of_job(self) -> bool:
        has_read = any(request.kind in self._root_kinds for request in self._history.requests)
        return has_read and bool(self.has_neighbour or self._history.of(Root))

    async def expire(self, actor: str = SUBJECT) -> None:
        """As if a dead operator's Leases had run out, which its next start would otherwise wait for."""
        history = self._history
        held = {(self.namespace, name) for name in list(self._names)}
        if actor != SUBJECT:  # a container's are where it asked for them, and a replica may hold them
            written = (
                r for r in history.requests if r.elects_leader and r.verb != "get" and r.code in (200, 201)
            )
            holders = {(r.namespace, r.name): r.actor for r in written}
            held = {lease for lease, holder in holders.items() if holder == actor}
        for namespace, name in (lease for lease in held if lease[1]):
            with contextlib.suppress(ApiError):
                await self._api.request("DELETE", _LEASES.path(namespace, name))
