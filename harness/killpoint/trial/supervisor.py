"""Keeps one subject behind its proxy: starts it, kills it, and starts it again when that is due."""

import threading

from killpoint.actors.runner import Runner
from killpoint.base import loop
from killpoint.kube.credentials import write_kubeconfig
from killpoint.model.history import Exit
from killpoint.process import processes
from killpoint.proxy.server import Proxy
from killpoint.trial.recorder import Recorder

_MAX_CRASHES = 5


class Supervisor:
    def __init__(self, runner: Runner, proxy: Proxy, ca: bytes, recorder: Recorder, *, rerun: bool) -> None:
        self._runner = runner
        self._proxy = proxy
        self._ca = ca
        self._recorder = recorder
        self._history = history = recorder.history
        self._rerun = rerun
        self._folder = processes.scratch()
        self._tokens: list[str] = []
        self._lock = threading.Lock()  # a fault kills from another thread
        self._killed = False
        self._restart = False
        self._grace_ends: float | None = None  # once it has had SIGTERM
        self._requests_at_start = 0
        self.running = False  # until its exit has been recorded
        name = history.namespace
        kubeconfig = str(self._folder / "kubeconfig")
        self.blanks = {
            "server": proxy.url,
            "namespace": name,
            "kubeconfig": kubeconfig,
            "queue": name,
            "id": name,
        }

    @property
    def connected(self) -> bool:
        """Whether this start of the subject has made a request."""
        return not self._runner.proxied or len(self._history.requests) > self._requests_at_start

    def busy(self) -> bool:
        if self.running and (self._grace_ends is not None or not self.connected):
            return True
        return self.running and not self._recorder.circling and (self._proxy.busy or self._runner.busy())

    def start(self) -> None:
        loop.run(self._proxy.end_leases())
        self._tokens.append(self._proxy.admit())
        kubeconfig, namespace = self._folder / "kubeconfig", self._history.namespace
        write_kubeconfig(kubeconfig, self._proxy.url, self._ca, self._tokens[-1], namespace)
        self._killed = self._restart = False
        self._grace_ends = None
        self._requests_at_start = len(self._history.requests)
        self._recorder.act("start")
        with self._lock:
            self._runner.start(self.blanks)
            self.running = True

    def kill(self, *, restart: bool = False) -> None:
        self._killed, self._restart = True, restart
        self._proxy.shut_out()
        with self._lock:
            self._runner.kill()

    def terminate(self) -> None:
        self._grace_ends = self._recorder.now() + self._history.settle
        with self._lock:
            self._runner.terminate()

    def stop(self) -> None:
        if self.running:
            self.kill()
            self._reap()

    def tend(self, *, refusing: bool) -> None:
        """Notice an exit. An operator is started again, as its Deployment would do."""
        if self.running and self._grace_ends is not None and self._recorder.now() > self._grace_ends:
            self._grace_ends = None
            if self._runner.poll() is None:
                self.kill()
        if not self.running or self._runner.poll() is None:
            return
        if self._proxy.disruptions.down and self._history.job.is_operator:
            return  # it could only crash again
        if refusing and self._rerun and not self._history.job.is_operator:
            return  # a client has one rerun, which a lasting fault would waste
        code = self._reap()
        history = self._history
        fired = sum(fault.fired_at is not None for fault in history.faults)
        crashes = sum(not exit.killed for exit in history.exits)
        if history.job.is_operator:
            again = history.exits[-1].killed or (fired > 0 and crashes <= _MAX_CRASHES)
        else:
            again = self._restart or (self._rerun and code != 0 and len(history.exits) <= fired)
        if again:
            self.start()

    def _reap(self) -> int:
        self._proxy.shut_out()
        self._runner.kill()  # whatever it left behind
        loop.run(self._proxy.drain())
        code = self._runner.poll() or 0
        killed = self._killed or (self._grace_ends is not None and code != 0)
        self._history.exits.append(Exit(at=self._recorder.now(), code=code, killed=killed))
        self.running = False
        self._recorder.touch()
        return code

    def close(self) -> None:
        self._proxy.shut_out()
        output = self._runner.close()
        for token in self._tokens:
            output = output.replace(token, "[token]")
        self._history.output = output + self._history.output
        processes.discard(self._folder)
