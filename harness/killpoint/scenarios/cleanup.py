"""Being rid of a job by the subject's own clean-up command."""

import contextlib
from pathlib import Path

from killpoint.actors import runner
from killpoint.base import loop
from killpoint.kube.credentials import write_kubeconfig
from killpoint.kube.objects import Object
from killpoint.model.history import Request
from killpoint.process import processes
from killpoint.proxy import wire
from killpoint.proxy.server import Forward, Reply
from killpoint.trial.trial import Trial, Unanswerable

_IDENTITY = ("name", "uid", "resourceVersion")


class _Onlooker:
    """The command's writes are no steps, and no fault touches them."""

    reorders = False

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    def saw(self, call: wire.Call, path: str, kind: str) -> Request:
        return Request(at=0, verb=call.verb, resource=call.resource, kind=kind, namespace=call.namespace)

    async def write(self, record: Request, body: bytes, forward: Forward) -> Reply:
        reply = await forward()
        if record.verb.startswith("delete"):
            self._trial.recorder.deleted(record.kind, record.namespace)
        elif reply.code == 201 and "/" not in record.resource:  # what it makes is the trial's too
            made = wire.metadata(reply.body)
            record.code, record.alias = reply.code, record.kind
            record.name, record.uid, record.resource_version = (made.get(k, "") for k in _IDENTITY)
            await self._trial.injector.stored(record)
        return reply

    def reorder(self, items: list[Object]) -> list[Object]:
        return items


def run(trial: Trial) -> None:
    job, history = trial.job, trial.history
    with contextlib.ExitStack() as undo:
        proxy = trial.open_proxy(_Onlooker(trial), undo)
        undo.callback(processes.discard, folder := processes.scratch())
        kubeconfig = Path(folder, "kubeconfig")
        write_kubeconfig(
            kubeconfig, proxy.url, trial.testbed.proxy_ca, token := proxy.admit(), history.namespace
        )
        command = runner.for_job(job.model_copy(update={"command": job.cleanup}), trial.recorder.changed.set)
        try:
            command.start(trial.subject.blanks | {"server": proxy.url, "kubeconfig": str(kubeconfig)})
            trial.wait(lambda _: command.poll() is not None, history.timeout)
            status = command.poll()
        finally:
            output = command.close().replace(token, "[token]")
        loop.run(proxy.drain())
    history.output += f"[the clean-up command]\n{output}" if output else ""
    trial.recorder.act("cleanup", status=status)
    if status is None:
        raise Unanswerable(f"the clean-up command did not end in {history.timeout:g} s")
    # After a fault it may well miss something that was never made. What remains is what counts.
    if status and not trial.faults:
        raise Unanswerable(f"the clean-up command exited with status {status} after the clean run")
