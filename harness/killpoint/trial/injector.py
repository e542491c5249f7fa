"""Listens to a trial's proxy: records each request, finds the steps again, and fires the faults."""

import asyncio
from collections import Counter
from typing import TYPE_CHECKING

import aiohttp

from killpoint.base.errors import KillpointError
from killpoint.faults import Fault
from killpoint.kube.objects import Object
from killpoint.model import steps
from killpoint.model.history import FaultRecord, Request
from killpoint.proxy import wire
from killpoint.proxy.server import Forward, Reply, refusal

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_Answer = tuple[int, str]  # the status code that is sent in place of the real answer, and its reason
_MESSAGES = {"AlreadyExists": '{resource} "{name}" already exists'}


class Injector:
    """Lives on the loop. Faults run in a thread, so they can use the synchronous API."""

    def __init__(self, trial: "Trial") -> None:
        self._trial = trial
        self._recorder = trial.recorder
        self._history = history = trial.history
        self._observer = trial.testbed.observer
        self._cluster = trial.testbed.cluster
        history.faults = [FaultRecord(kind=f.kind, spec=f.spec, step=f.step) for f in trial.faults]
        self._faults = list(zip(trial.faults, history.faults, strict=True))
        self._aliases = steps.Aliases(history.namespace, (step.alias for step in history.plan))
        self._accepted: Counter[object] = Counter()  # by write, and by stage and write
        self.reorders = any(fault.when == "list" for fault in trial.faults)
        self.kills = 0
        self.striking = 0
        self.writes = 0

    def _times(self, step: steps.Step) -> tuple[int, int]:
        """How often a step's write has been accepted, and which of those is the step."""
        if step.nth:
            return self._accepted[step.stage, step.write], step.nth
        return self._accepted[step.write], step.occurrence

    def took(self, step: steps.Step) -> bool:
        accepted, wanted = self._times(step)
        return accepted >= wanted

    @property
    def struck(self) -> bool:
        return any(record.fired_at is not None and record.step for _, record in self._faults)

    def is_due(self, phase: str) -> bool:
        """Whether a fault of this phase has yet to fire."""
        waiting = (record.step for _, record in self._faults if record.fired_at is None and record.step)
        return any(self._history.plan[number - 1].phase == phase for number in waiting)

    @property
    def refusing(self) -> bool:
        """Whether a fault is being done, or a lasting one is in force."""
        lasting = any(self._again(fault, record) for fault, record in self._faults)
        return lasting or self.striking > 0 or self._trial.proxy.disruptions.in_force

    def saw(self, call: wire.Call, path: str, kind: str) -> Request:
        request = Request(
            at=self._recorder.now(),
            verb=call.verb,
            resource=call.resource or path,
            kind=kind,
            namespace=call.namespace,
            name=call.name,
        )
        self._recorder.heard(request)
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
        record.conditional = record.verb in ("update", "patch", "apply") and wire.names_version(body)
        kills = self.kills
        try:
            answer = await self._fire("before", record)
            if answer is None and kills == self.kills:
                reply = await self._forward(record, forward)
                if record.accepted:
                    answer = await self._fire("after", record)
                if answer is None and kills == self.kills:
                    return reply
            record.refused, reason = answer if answer and kills == self.kills else (0, "")
            message = _MESSAGES.get(reason, "refused by killpoint").format_map(dict(record))
            return refusal(record.refused, message, reason) if record.refused else None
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
        await self._observer.open.wait()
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
        self._accepted.update([request.write, (self._history.stage(request.at), request.write)])
        self.writes += 1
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
        planned = any(step.alias == alias and not step.behind for step in self._history.plan)
        return alias == root or (steps.base(alias) == steps.base(root) and not planned)

    def _again(self, fault: Fault, record: FaultRecord) -> int | None:
        return None if record.fired_at is None else fault.again(self._recorder.now() - record.fired_at)

    async def _fire(self, when: str, request: Request) -> _Answer | None:
        answer = None
        for fault, record in self._faults:
            step = self._history.plan[fault.step - 1] if fault.step else None
            if step is None or step.write != request.write or fault.when != when:
                continue
            code = self._again(fault, record)
            if record.fired_at is None and self._is_now(step, request, when):
                record.fired_at = self._recorder.now()
                code = await self._strike(fault, step)
            answer = answer if code is None else (code, fault.reason)
        return answer

    def _is_now(self, step: steps.Step, request: Request, when: str) -> bool:
        if step.nth and step.stage != self._history.stage(request.at):
            return False
        # Such a step is found by counting, and a write like it may come before the fault that it is behind.
        if step.behind and not self.struck:
            return False
        accepted, wanted = self._times(step)
        return accepted + (when == "before") == wanted

    async def _strike(self, fault: Fault, step: steps.Step) -> int | None:
        self.striking += 1
        try:
            return await asyncio.to_thread(fault.strike, self._trial)
        except Exception as error:  # a user's own fault can raise anything
            why = str(error) if isinstance(error, KillpointError) else repr(error)
            self._recorder.doubt(f"{fault.spec} could not be done at step {step.number}: {why}")
            return None
        finally:
            self.striking -= 1
