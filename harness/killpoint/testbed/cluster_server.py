"""The process that holds a kept local cluster between commands.

cluster_server STATE_FOLDER < site.json
"""

import signal
import sys
from pathlib import Path

from killpoint import schedulers
from killpoint.base.errors import KillpointError
from killpoint.clusters import rpc
from killpoint.clusters.local import LocalCluster
from killpoint.clusters.site import Site
from killpoint.kube.api import Object
from killpoint.schedulers.hosts import Host

READY = "ready"


class _Server:
    """Its public methods are what `rpc.call` reaches."""

    def __init__(self, cluster: LocalCluster) -> None:
        self._cluster = cluster
        self._hosts: dict[str, Host] = {}
        self._paused: set[str] = set()

    def describe(self) -> Object:
        return {"kubeconfig": str(self._cluster.kubeconfig), "components": self._cluster.components}

    def state(self) -> Object:
        versions = {name: host.version for name, host in self._hosts.items()}
        return {"components": self._cluster.components | versions, "trouble": self.trouble()}

    def trouble(self, name: str = "") -> str | None:
        return self._hosts[name].trouble() if name else self._cluster.trouble()

    def logs(self) -> dict[str, str]:
        return self._cluster.logs()

    def install_crds(self, crds: list[Object]) -> None:
        self._cluster.install_crds(crds)

    def install(self, name: str, version: str) -> Object:
        if name not in self._hosts:
            host = schedulers.create(name, self._cluster, version).host
            host.install()
            self._hosts[name] = host
        elif name in self._paused or self._hosts[name].trouble():
            self.start(name)
        host = self._hosts[name]
        return {"version": host.version, "copy": host.copy(), "stock_config": host.stock_config}

    def start(self, name: str) -> None:
        self._hosts[name].start()
        self._paused.discard(name)

    def stop(self, name: str) -> None:
        self._paused.add(name)
        self._hosts[name].stop()

    def quit(self) -> None:
        for host in self._hosts.values():
            host.stop()
        self._cluster.stop()


def main(folder: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cluster = LocalCluster(Site.model_validate_json(sys.stdin.read()))
    server = _Server(cluster)
    try:
        cluster.start()
        has_quit = rpc.serve(server, folder)
        print(READY, flush=True)  # fails, and so ends this process, if the command has died
        has_quit.wait()
    except KillpointError as error:
        print(error, flush=True)
    finally:
        server.quit()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
