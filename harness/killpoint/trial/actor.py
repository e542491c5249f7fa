"""One program behind a trial's proxy, with an identity of its own."""

import threading
from collections.abc import Mapping

from killpoint.actors import pod_view
from killpoint.actors.runner import Runner
from killpoint.base import loop
from killpoint.kube.credentials import write_kubeconfig, write_private
from killpoint.model import events as e
from killpoint.process import processes
from killpoint.proxy.server import Proxy
from killpoint.trial.recorder import Recorder


class Actor:
    def __init__(
        self, name: str, runner: Runner, proxy: Proxy, ca: bytes, recorder: Recorder, id: str = ""
    ) -> None:
        self.name = name
        self.running = False  # its first process, until the exit has been recorded
        self._runner = runner
        self._proxy = proxy
        self._ca = ca
        self._recorder = recorder
        self._folder = processes.scratch()
        self._tokens: list[str] = []
        self._printed = ""
        self._lock = threading.Lock()  # a fault kills from another thread
        self._killed = self.has_children = False
        self._grace_ends: float | None = None  # once it has had SIGTERM
        namespace = recorder.history.namespace
        self.blanks: Mapping[str, str] = {
            "server": pod_view.SERVER if recorder.history.job.is_in_pod_network else proxy.url,
            "namespace": namespace,
            "kubeconfig": str(self._folder / "kubeconfig"),
            "queue": namespace,
            "id": id or namespace,
        }

    @property
    def alive(self) -> bool:
        """Whether any of its processes may still write."""
        return self.running or self.has_children

    @property
    def connected(self) -> bool:
        """Whether this start has made a request."""
        return not self._runner.proxied or self.name in self._recorder.first_request

    def busy(self) -> bool:
        if self.running and (self._grace_ends is not None or not self.connected):
            return True
        recorder = self._recorder
        repeats = recorder.history.job.is_operator and recorder.repetition.goes_on(recorder.now())
        return self.alive and not repeats and (self._proxy.busy or self._runner.busy())

    def start(self) -> None:
        self._tokens.append(self._proxy.admit(self.name))
        token, namespace = self._tokens[-1], self.blanks["namespace"]
        write_kubeconfig(self._folder / "kubeconfig", self.blanks["server"], self._ca, token, namespace)
        if self._recorder.history.job.in_cluster:  # the folder is then its service account's
            files = {"token": token.encode(), "ca.crt": self._ca, "namespace": namespace.encode()}
            for name, content in files.items():
                write_private(self._folder / name, content)
        self._killed = self.has_children = False
        self._grace_ends = None
        self._recorder.record(e.Start(actor=self.name))
        with self._lock:
            self._runner.start(self.blanks)
            self.running = True

    def kill(self) -> None:
        self._killed = True
        self._end()

    def _end(self) -> None:
        self._proxy.shut_out(self.name)
        with self._lock:
            self._runner.kill()

    def terminate(self) -> None:
        self._grace_ends = self._recorder.now() + self._recorder.history.job.times.settle
        with self._lock:
            self._runner.terminate()

    def stop(self) -> None:
        if self.running:
            self.kill()
            self._reap()

    def has_exited(self) -> bool:
        """Whether its first process has ended, and that has yet to be recorded."""
        if self.running and self._grace_ends is not None and self._recorder.now() > self._grace_ends:
            self._grace_ends = None
            if self._runner.poll() is None:
                self.kill()
        return self.running and self._runner.poll() is not None

    def tend(self) -> None:
        """Notice an exit."""
        if self.has_exited():
            self._reap()
        elif self.has_children and not self._runner.alive():
            loop.run(self._proxy.drain())
            self.has_children = False
            self._record_output(self._runner.output())
            self._recorder.touch()

    def _reap(self) -> e.Exit:
        code = self._runner.poll() or 0
        killed = self._killed or (self._grace_ends is not None and code != 0)
        # An operator's processes end with its first, as in a container. A client's children go on.
        self.has_children = self._runner.alive() and not (killed or self._recorder.history.job.is_operator)
        if not self.has_children:
            self._end()
        loop.run(self._proxy.drain())
        self._record_output(self._runner.output())
        self._recorder.record(exit := e.Exit(actor=self.name, code=code, killed=killed))
        self.running = False
        return exit

    def _record_output(self, whole: str) -> None:
        new, self._printed = whole.removeprefix(self._printed), whole
        for token in self._tokens:
            new = new.replace(token, "[token]")
        if new:
            self._recorder.record(e.Output(actor=self.name, text=new))

    def close(self) -> None:
        self._proxy.shut_out(self.name)
        self._record_output(self._runner.close())
        processes.discard(self._folder)
