"""What the API server asks a kubelet for: logs, and what needs a real container."""

import time
from datetime import UTC, datetime

from aiohttp import web

from killpoint.kube import objects
from killpoint.node.kubelet import Kubelet
from killpoint.node.pod_worker import PodWorker
from killpoint.node.runtime import Container

UNSUPPORTED = ("pods/exec", "pods/attach", "pods/portforward")


def refusal(what: str) -> str:
    return f"{what} does not work on the local cluster, whose nodes are simulated. Try --cluster kind"


async def handle(kubelet: Kubelet, request: web.BaseRequest) -> web.StreamResponse:
    match request.path.strip("/").split("/"):
        case ["containerLogs", namespace, pod, container]:
            for worker in kubelet.workers.values():
                if (objects.namespace(worker.pod), objects.name(worker.pod)) == (namespace, pod):
                    return await _log(worker, container, request)
            return web.Response(status=404, text=f'pod "{pod}" does not exist')
    return web.Response(status=400, text=refusal(request.path.split("/")[1]))


async def _log(worker: PodWorker, name: str, request: web.BaseRequest) -> web.StreamResponse:
    query, starts = request.query, worker.starts.get(name, [])
    which = f'container "{name}" in pod "{objects.name(worker.pod)}"'
    waiting = worker.state.containers[name].state.get("waiting") if name in worker.state.containers else None
    if query.get("previous") == "true" and not (starts := starts if waiting else starts[:-1]):
        return web.Response(status=400, text=f"previous terminated {which} not found")
    if not starts and waiting and not objects.finished(worker.pod):
        return web.Response(status=400, text=f"{which} is waiting to start: {waiting['reason']}")
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    await response.prepare(request)
    if starts:
        await _send(worker, starts[-1], request, response)
    await response.write_eof()
    return response


async def _send(
    worker: PodWorker, container: Container, request: web.BaseRequest, response: web.StreamResponse
) -> None:
    query, log = request.query, container.log
    since = datetime.fromisoformat(query["sinceTime"]).timestamp() if "sinceTime" in query else 0
    since = time.time() - int(query["sinceSeconds"]) if "sinceSeconds" in query else since
    sent = max(0, len(log) - int(query.get("tailLines", len(log))))
    room = int(query.get("limitBytes", 2**62))
    while room:
        is_last = container.exit.done() or query.get("follow") != "true"
        lines, sent = [line for line in log[sent:] if line[0] >= since], len(log)
        has_times = query.get("timestamps") == "true"
        chunk = b"".join((_stamp(at) if has_times else b"") + text for at, text in lines)[:room]
        room -= len(chunk)
        await response.write(chunk)
        if is_last:
            return
        await worker.until(lambda: container.exit.done() or len(log) > sent)  # noqa: B023


def _stamp(at: float) -> bytes:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z ").encode()
