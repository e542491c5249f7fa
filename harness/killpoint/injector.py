"""Listens to a trial's proxy: records each request, finds the steps again, and fires the faults."""

import asyncio
from collections import Counter

import aiohttp

from killpoint import steps
from killpoint.errors import KillpointError
from killpoint.faults import Chain, Fault, Stage
from killpoint.history import FaultRecord, Request
from killpoint.lab import Lab
from killpoint.objects import Object
from killpoint.proxy import wire
from killpoint.proxy.server import Forward, Reply, refusal
from killpoint.recorder import Recorder


class Injector:
    """Lives on the loop. Faults run in a thread, so they can use the synchronous API."""

    def __init__(self, recorder: Recorder, lab: Lab, faults: Chain, stage: Stage) -> None:
        self._recorder = recorder
        self._history = recorder.history
        self._observer = lab.observer
        self._cluster = lab.cluster
        self._stage = stage
        self._history.faults = [FaultRecord(kind=f.kind, spec=f.spec, step=f.step) for f in faults]
        self._faults = list(zip(faults, self._history.faults, strict=True))
        self._aliases = steps.Aliases(self._history.namespace, (step.alias for step in self._history.plan))
        self._accepted: Counter[tuple[str, str, str]] = Counter()
        self.reorders = any(fault.when == "list" for fault in faults)
        self.kills = 0

    def took(self, step: steps.Step) -> bool:
        return self._accepted[step.write] >= step.occurrence

    @property
    def refusing(self) -> bool:
        """Whether a lasting fault is in force."""
        return any(self._again(fault, record) for fault, record in self._faults)

    def saw(self, call: wire.Call, path: str, kind: str) -> Request:
        request = Request(
            at=self._recorder.now(),
            verb=call.verb,
            resource=call.resource or path,
            kind=kind,
            namespace=call.namespace,
            name=call.name,
        )
        self._history.requests.append(request)
        return request

    def reorder(self, items: list[Object]) -> list[Object]:
        for fault, record in self._faults:
            if fault.when == "list" and len(items) > 1:
                items = fault.reorder(items)
                record.fired_at = record.fired_at or self._recorder.now()
        return items

    async def write(self, record: Request, body: bytes, forward: Forward) -> Reply | None:
        self._recorder.touch()
        is_new = self._identify(record, body)
        kills = self.kills
        try:
            code = await self._fire("before", record, self._accepted[record.write] + 1)
            if code is None and kills == self.kills:
                reply = await self._forward(record, forward)
                if record.accepted:
                    code = await self._fire("after", record, self._accepted[record.write])
                if code is None and kills == self.kills:
                    return reply
            record.refused = code if kills == self.kills else 0
            return refusal(record.refused, "refused by killpoint") if record.refused else None
        finally:
            if is_new and not record.accepted:
                self._aliases.release(record.alias)
            self._recorder.touch()

    def _identify(self, request: Request, body: bytes) -> bool:
        """Give a write its object's alias. True if the object has not been met before."""
        prefix = ""
        if not request.name:
            metadata = wire.metadata(body) if request.verb == "create" else {"name": "*"}
            request.name, prefix = metadata.get("name", ""), metadata.get("generateName", "")
        kind = request.kind or request.resource
        known = self._aliases.get(kind, request.namespace, request.name)
        request.alias = known or self._aliases.reserve(kind, request.name or f"{prefix}*")
        if request.name:
            self._aliases.bind(kind, request.namespace, request.name, request.alias)
        return known is None

    async def _forward(self, request: Request, forward: Forward) -> Reply | None:
        if request.kind and not self._observer.watches(request.kind):
            await self._observer.refresh()  # the subject defined the kind itself
        try:
            reply = await forward()
        except (aiohttp.ClientError, OSError):
            reply = None
        if reply is None or reply.code == 504:
            self._recorder.doubt(
                f"the API server did not say whether it stored {request.verb} {steps.shown(request.alias)}"
            )
            return reply
        request.code = reply.code
        if not request.accepted:
            # The API server quotes the whole object when it cannot apply a patch.
            field = "reason" if request.kind == "Secret" else "message"
            request.error = str(wire.read(reply.body).get(field, ""))
            return reply
        metadata = wire.metadata(reply.body)
        request.uid = metadata.get("uid", "")
        request.resource_version = metadata.get("resourceVersion", "") if request.uid else ""
        if not request.name:
            request.name = metadata.get("name", "")
            self._aliases.bind(request.kind, request.namespace, request.name, request.alias)
        if request.creates and self._is_root(request.alias):
            self._history.roots.append(request.uid)
        self._accepted[request.write] += 1
        await self.stored(request)
        return reply

    async def stored(self, request: Request) -> None:
        self._recorder.stored(request)
        if request.creates and request.namespace != self._history.namespace:
            await self._note(request)

    async def _note(self, request: Request) -> None:
        """Tell the cluster, so that the object is removed even if this process dies."""
        known = self._cluster.api.aio.resources
        resource = next((r for r in known if f"{r.plural}.{r.group}".rstrip(".") == request.resource), None)
        try:
            if resource:
                path = resource.path(request.namespace, request.name)
                await self._cluster.note(self._history.namespace, path, request.uid)
        except KillpointError as error:
            self._recorder.doubt(str(error))

    def _is_root(self, alias: str) -> bool:
        """The root's twin, or one more like it that the clean run did not make, as after a rerun."""
        root = self._history.root_alias
        planned = any(step.alias == alias for step in self._history.plan)
        return alias == root or (steps.base(alias) == steps.base(root) and not planned)

    def _again(self, fault: Fault, record: FaultRecord) -> int | None:
        return None if record.fired_at is None else fault.again(self._recorder.now() - record.fired_at)

    async def _fire(self, when: str, request: Request, occurrence: int) -> int | None:
        code = None
        for fault, record in self._faults:
            step = self._history.plan[fault.step - 1] if fault.step else None
            if step is None or step.write != request.write or fault.when != when:
                continue
            if record.fired_at is not None:
                code = self._again(fault, record) or code
            elif step.occurrence == occurrence:
                record.fired_at = self._recorder.now()
                try:
                    code = await asyncio.to_thread(fault.strike, self._stage) or code
                except Exception as error:  # a user's own fault can raise anything
                    why = str(error) if isinstance(error, KillpointError) else repr(error)
                    self._recorder.doubt(f"{fault.spec} could not be done at step {step.number}: {why}")
        return code
