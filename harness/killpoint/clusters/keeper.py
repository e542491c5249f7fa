"""The process that holds a kept local cluster between commands, and how they talk to it.

keeper STATE_FOLDER < site.json
"""

import contextlib
import json
import os
import signal
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from killpoint.base import errors
from killpoint.base.errors import KillpointError
from killpoint.clusters.hosts import Host
from killpoint.clusters.local import LocalCluster
from killpoint.clusters.site import Site
from killpoint.kube.api import Object

READY = "ready"


class NoKeeper(KillpointError):
    pass


@contextlib.contextmanager
def _address(folder: Path) -> Iterator[str]:
    """A socket's path has at most 107 bytes, and this one is short wherever the folder is."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/socket"
    finally:
        os.close(descriptor)


def call(folder: Path, method: str, *arguments: object) -> Any:
    try:
        with _address(folder) as address, socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            connection.sendall(json.dumps([method, *arguments]).encode() + b"\n")
            with connection.makefile("rb") as answer:
                reply = json.loads(answer.read())
    except (OSError, ValueError) as error:
        raise NoKeeper("the process that keeps the local cluster is gone") from error
    if "error" in reply:
        raise getattr(errors, reply["class"], KillpointError)(reply["error"])
    return reply["result"]


class _Keeper:
    """Its public methods are what `call` reaches."""

    def __init__(self, cluster: LocalCluster) -> None:
        self._cluster = cluster
        self._hosts: dict[str, Host] = {}
        self._paused: set[str] = set()
        self.over = threading.Event()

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
            host = self._cluster.host(name, version)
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


def _serve(keeper: _Keeper, folder: Path) -> None:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            method, *arguments = json.loads(self.rfile.readline())
            try:
                reply = {"result": getattr(keeper, method)(*arguments)}
            except KillpointError as error:
                reply = {"error": str(error), "class": type(error).__name__}
            try:
                self.wfile.write(json.dumps(reply).encode())
            finally:
                if method == "quit":
                    keeper.over.set()

    (folder / "socket").unlink(missing_ok=True)
    with _address(folder) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main(folder: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cluster = LocalCluster(Site.model_validate_json(sys.stdin.read()))
    keeper = _Keeper(cluster)
    try:
        cluster.start()
        _serve(keeper, folder)
        print(READY, flush=True)  # fails, and so ends this process, if the command has died
        keeper.over.wait()
    except KillpointError as error:
        print(error, flush=True)
    finally:
        keeper.quit()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
