"""A real control plane as plain processes, with simulated nodes."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from killpoint import loop, processes, programs
from killpoint.api import Api, ApiError, Object
from killpoint.clusters import flags
from killpoint.clusters.credentials import Credentials
from killpoint.clusters.daemon import Daemon, free_port, on_free_port, stopped_on_error
from killpoint.clusters.nodes import Nodes
from killpoint.errors import KillpointError, UsageError
from killpoint.progress import step

_PARTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_CANARY = {"generateName": "killpoint-canary-", "namespace": "kube-system"}


class LocalCluster:
    name = "local"
    api: Api
    kubeconfig: Path
    folder: Path

    def __init__(self, programs: Mapping[str, Path] = {}, port: int | None = None) -> None:
        self.components: dict[str, str] = {}
        self._overrides = programs
        self._port = port
        self._daemons: dict[str, Daemon] = {}
        self._nodes: Nodes | None = None
        self._started = contextlib.ExitStack()
        self._installing = threading.Lock()

    def start(self, crds: Sequence[Object] = ()) -> None:
        if self._port is not None:
            _require_free(self._port)
        self._binaries = {part: programs.find(part, self._overrides) for part in _PARTS}
        with step("Starting the cluster", estimate=5), stopped_on_error(self.stop):
            self._start(crds)

    def _start(self, crds: Sequence[Object]) -> None:
        try:
            self.folder = processes.scratch()
            self._started.callback(processes.discard, self.folder)
            self._credentials = Credentials(self.folder)
        except OSError as error:
            raise KillpointError(f"cannot make the cluster's folder (TMPDIR says where): {error}") from error
        self._daemons = {part: Daemon(part, self.folder) for part in _PARTS}
        for daemon in self._daemons.values():
            self._started.callback(daemon.stop)

        etcd = self._run("etcd", flags.etcd())
        etcd.wait("listen", (self.folder / "etcd:0").exists)
        if self._port is None:
            on_free_port(self._start_api_server)
        else:
            self._start_api_server(self._port)
        self.components["kubernetes"] = self.api.request("GET", "/version")["gitVersion"].removeprefix("v")
        self.components["etcd"] = programs.version("etcd", self._overrides)
        self.components |= {part: "custom" for part in _PARTS[2:] if part in self._overrides}

        scheduler = self._run("kube-scheduler", flags.client(str(self.kubeconfig)))
        self._nodes = Nodes(self.api.aio)
        self._started.callback(lambda nodes: loop.run(nodes.stop()), self._nodes)
        loop.run(self._nodes.start())
        for namespace in ("default", "kube-system"):
            self.create_namespace(namespace)
        self._define(crds)
        self._start_controller_manager()
        self._await_scheduling(scheduler)

    def _run(self, part: str, arguments: list[str]) -> Daemon:
        self._daemons[part].start([self._binaries[part], *arguments])
        return self._daemons[part]

    def _start_api_server(self, port: int) -> None:
        server = f"https://127.0.0.1:{port}"
        self.kubeconfig = self._credentials.kubeconfig(server)
        self.api = Api(server, self._credentials.tls, self._credentials.headers)
        self._started.callback(self.api.close)
        daemon = self._run("kube-apiserver", flags.api_server(self._credentials, port))
        daemon.wait("become ready", lambda: self.api.request("GET", "/readyz"), self._daemons["etcd"])

    def _start_controller_manager(self) -> None:
        arguments = flags.client(str(self.kubeconfig)) + flags.controller_manager(self._credentials)
        daemon = self._run("kube-controller-manager", arguments)
        # The collector starts work only once it has listed every kind, so one canary speaks for all.
        gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "killpoint-gone", "uid": "killpoint-gone"}
        canary = self.api.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {**_CANARY, "ownerReferences": [gone]}}
        )
        daemon.wait("collect garbage", lambda: not self._exists(canary), *self._daemons.values())

    def _await_scheduling(self, scheduler: Daemon) -> None:
        spec = {"containers": [{"name": "canary", "image": "canary"}]}
        pod = self.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": _CANARY, "spec": spec})
        scheduler.wait("place a pod", lambda: self.api.get(pod)["status"]["phase"] == "Running")
        self.api.delete(pod, now=True)

    def _exists(self, obj: Object) -> bool:
        try:
            self.api.get(obj)
        except ApiError as error:
            if error.code != 404:
                raise
            return False
        return True

    def _define(self, crds: Sequence[Object]) -> None:
        wanted: set[tuple[str, str]] = set()
        for crd in crds:
            try:
                spec = self.api.apply(crd)["spec"]
            except ApiError as error:
                if error.code in (400, 404, 422) or "failed to create typed patch" in str(error):
                    raise UsageError(f"the CRD {crd['metadata']['name']} was refused: {error}") from error
                raise
            served = [version["name"] for version in spec["versions"] if version["served"]]
            wanted |= {(f"{spec['group']}/{version}", spec["names"]["plural"]) for version in served}

        def established(crd: Object) -> bool:
            conditions = {c["type"]: c for c in self.api.get(crd)["status"].get("conditions") or []}
            if (names := conditions.get("NamesAccepted", {})).get("status") == "False":
                raise UsageError(f"the CRD {crd['metadata']['name']} was refused: {names['message']}")
            return bool(conditions.get("Established", {}).get("status") == "True")

        def discovered() -> bool:
            return wanted <= {(r.api_version, r.plural) for r in loop.run(self.api.aio.discover())}

        self._daemons["kube-apiserver"].wait(
            "serve the new kinds", lambda: all(map(established, crds)) and discovered()
        )

    def install_crds(self, crds: Sequence[Object]) -> None:
        if crds:
            with self._installing:
                self._define(crds)
                self._start_controller_manager()  # quicker than its next discovery, up to 30 s away

    def create_namespace(self, name: str) -> None:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        account = {"apiVersion": "v1", "kind": "ServiceAccount"}
        for obj in (namespace, {**account, "metadata": {"name": "default", "namespace": name}}):
            try:
                self.api.create(obj)
            except ApiError as error:
                if error.code != 409:  # the controller manager may be first
                    raise

    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        assert self._nodes, "the cluster has not been started"
        await self._nodes.finish(pod, failed=failed)

    def trouble(self) -> str | None:
        dead = next(filter(None, (daemon.trouble() for daemon in self._daemons.values())), None)
        return dead or (self._nodes.trouble if self._nodes else None)

    def stop(self) -> None:
        self._started.close()


def _require_free(port: int) -> None:
    if not 0 < port < 65536:
        raise UsageError(f"{port} is not a port: choose one from 1 to 65535")
    try:
        free_port(port)
    except OSError as error:
        raise KillpointError(
            f"the API server cannot use port {port}: {error.strerror}. "
            "Choose another, or name none and a free one is used."
        ) from error
