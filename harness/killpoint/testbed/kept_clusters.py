"""A kept cluster, as one run sees it."""

import json
from collections.abc import Sequence
from pathlib import Path

from killpoint.base.errors import KillpointError
from killpoint.base.polling import throttled
from killpoint.clusters import rpc
from killpoint.clusters.attached import Attached
from killpoint.clusters.daemon import stopped_on_error
from killpoint.clusters.kind import KindCluster
from killpoint.clusters.site import Site
from killpoint.kube import credentials, tls
from killpoint.kube.api import Api, Object
from killpoint.node import status_writes
from killpoint.testbed.kept import Kept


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
            self._inspect_nodes()
            self._mark_run()
            self.install_crds(crds)


class KeptLocal(Attached):
    name = "local"

    def __init__(self, site: Site, kept: Kept) -> None:
        super().__init__(site)
        self._kept = kept
        self._trouble = throttled(lambda: rpc.trouble(kept.folder))
        self.server_folder = kept.folder

    def start(self, crds: Sequence[Object] = ()) -> None:
        with stopped_on_error(self.stop):
            self._started.enter_context(self._kept.held())
            if trouble := self.trouble():
                raise KillpointError(
                    f"the kept cluster is broken, so run `killpoint cluster down`: {trouble}"
                )
            self._make_folder()
            described = rpc.call(self._kept.folder, "describe")
            self.components = described["components"]
            self._identity = credentials.identity_in(Path(described["kubeconfig"]).parent)
            self.kubeconfig = self._kept.kubeconfig
            config = json.loads(self.kubeconfig.read_bytes())
            cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
            headers = {"Authorization": f"Bearer {user['token']}"}
            self.api = Api(cluster["server"], tls.local_client(self._identity.ca), headers)
            self._started.callback(self.api.close)
            self._mark_run()
            self.install_crds(crds)

    def install_crds(self, crds: Sequence[Object]) -> None:
        if crds:
            rpc.call(self._kept.folder, "install_crds", json.loads(json.dumps(crds, default=str)))

    def proxy_identity(self) -> tls.Identity:
        return self._identity

    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        await status_writes.finish(self.api.aio, pod, failed=failed)

    def trouble(self) -> str | None:
        return self._trouble()

    def logs(self) -> dict[str, str]:
        return dict(rpc.call(self._kept.folder, "logs"))
