"""A kept cluster, as one run sees it."""

import json
from collections.abc import Sequence
from pathlib import Path

from killpoint import schedulers
from killpoint.base.errors import KillpointError
from killpoint.base.polling import throttled
from killpoint.clusters import keeper
from killpoint.clusters.attached import Attached
from killpoint.clusters.daemon import stopped_on_error
from killpoint.clusters.hosts import Copy, Host
from killpoint.clusters.kept import Kept
from killpoint.clusters.kind import KindCluster
from killpoint.clusters.site import Site
from killpoint.kube import credentials, tls
from killpoint.kube.api import Api, Object
from killpoint.node import nodes


class KeptKind(KindCluster):
    def __init__(self, site: Site, kept: Kept) -> None:
        super().__init__(site)
        self._kept = kept

    def start(self, crds: Sequence[Object] = ()) -> None:
        with stopped_on_error(self.stop):
            self._started.enter_context(self._kept.held())
            self._make_folder()
            self.kind_name, self.kubeconfig = self.site.kind_name or "", self._kept.kubeconfig
            self._sign_in()
            try:
                self._read_version()
            except KillpointError as error:
                raise KillpointError(
                    f"the kept kind cluster does not answer. Run `killpoint cluster down`. ({error})"
                ) from error
            self._survey()
            self._move_in()
            self.install_crds(crds)


class KeptLocal(Attached):
    name = "local"

    def __init__(self, site: Site, kept: Kept) -> None:
        super().__init__(site)
        self._kept = kept
        self._trouble = throttled(lambda: _trouble(kept.folder))

    def start(self, crds: Sequence[Object] = ()) -> None:
        with stopped_on_error(self.stop):
            self._started.enter_context(self._kept.held())
            if trouble := self.trouble():
                raise KillpointError(
                    f"the kept cluster is broken, so run `killpoint cluster down`: {trouble}"
                )
            self._make_folder()
            described = keeper.call(self._kept.folder, "describe")
            self.components = described["components"]
            self._identity = credentials.identity_in(Path(described["kubeconfig"]).parent)
            self.kubeconfig = self._kept.kubeconfig
            config = json.loads(self.kubeconfig.read_bytes())
            cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
            headers = {"Authorization": f"Bearer {user['token']}"}
            self.api = Api(cluster["server"], tls.local_client(self._identity.ca), headers)
            self._started.callback(self.api.close)
            self._move_in()
            self.install_crds(crds)

    def install_crds(self, crds: Sequence[Object]) -> None:
        if crds:
            keeper.call(self._kept.folder, "install_crds", json.loads(json.dumps(crds, default=str)))

    def proxy_identity(self) -> tls.Identity:
        return self._identity

    def host(self, scheduler: str, version: str = "") -> Host:
        schedulers.prepare(scheduler, self.site.program, version)  # here, where the user sees the progress
        return _KeptHost(scheduler, version, self._kept.folder)

    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        await nodes.finish(self.api.aio, pod, failed=failed)

    def trouble(self) -> str | None:
        return self._trouble()

    def logs(self) -> dict[str, str]:
        return dict(keeper.call(self._kept.folder, "logs"))


def _trouble(folder: Path, name: str = "") -> str | None:
    try:
        trouble: str | None = keeper.call(folder, "trouble", name)
    except KillpointError as error:
        return str(error)
    return trouble


class _KeptHost(Host):
    def __init__(self, name: str, version: str, folder: Path) -> None:
        self.name, self.version = name, version
        self._folder = folder
        self._copy: Copy | None = None
        self._trouble = throttled(lambda: _trouble(folder, name))

    def install(self) -> None:
        found = keeper.call(self._folder, "install", self.name, self.version)
        self.version, self._copy, self.stock_config = found["version"], found["copy"], found["stock_config"]

    def start(self) -> None:
        keeper.call(self._folder, "start", self.name)

    def stop(self) -> None:
        keeper.call(self._folder, "stop", self.name)

    def release(self) -> None:
        self.install()  # which starts it again if it is paused

    def trouble(self) -> str | None:
        return self._trouble()

    def copy(self) -> Copy | None:
        return self._copy
