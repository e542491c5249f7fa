"""One start of a container on a kind node."""

import asyncio
import re

from killpoint.actors.runner import Tail
from killpoint.base.errors import KillpointError
from killpoint.clusters.kind_relay import Relay
from killpoint.kube.objects import Object
from killpoint.process import docker

_LOG_LINES = 500
_LOG_LINE = re.compile(r"^\S+ std(?:out|err) (?:F (.*\n)|P (.*)\n)", re.MULTILINE)  # full or partial
_GONE = re.compile("not found|already finished|not running")


class KindContainer:
    """Lives on the loop, but its methods are for other threads."""

    def __init__(self, pod: Object, spec: Object, id: str, relay: Relay) -> None:
        self.pod, self.spec, self.id = pod, spec, id
        self.tokens: dict[str, str] = {}  # its kubelet gives it those, and killpoint never holds them
        self.is_ready = False
        self.is_stopped = False  # by a signal from the kubelet or from a fault
        self.was_listed = False  # in its pod's status, which its first connection may be ahead of
        self.exit: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.tail = Tail()
        self._relay = relay

    def busy(self) -> bool:
        return self.id in self._relay.busy

    def read_log(self) -> None:
        """From its node, since the API knows a container only as the current or the previous one."""
        script = f"tail -n {_LOG_LINES} /var/log/containers/*-{self.id}.log"
        lines = _LOG_LINE.findall(docker.execute(self._relay.node, "sh", "-c", script).output)
        self.tail.add("".join(map("".join, lines)).encode())

    def terminate(self) -> None:
        self._signal("--signal=SIGTERM")

    def kill(self, *, wait: bool = False) -> None:
        self._signal("--signal=SIGKILL", "--all")

    def _signal(self, *options: str) -> None:
        self.is_stopped, self.is_ready = True, False
        done = docker.execute(
            self._relay.node, "ctr", "--namespace=k8s.io", "tasks", "kill", *options, self.id
        )
        if not (done.ok or _GONE.search(done.output)):
            raise KillpointError(f"the container {self.spec['name']} got no signal: {done.tail(1)}")
