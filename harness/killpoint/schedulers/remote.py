"""A scheduler of a kept local cluster. Its programs belong to the process that holds that cluster."""

from pathlib import Path

from killpoint.base.polling import throttled
from killpoint.clusters import rpc
from killpoint.schedulers.hosts import Copy, Host


class Remote(Host):
    def __init__(self, name: str, version: str, folder: Path) -> None:
        self.name, self.version = name, version
        self._folder = folder
        self._copy: Copy | None = None
        self._trouble = throttled(lambda: rpc.trouble(folder, name))

    def install(self) -> None:
        found = rpc.call(self._folder, "install", self.name, self.version)
        self.version, self._copy, self.stock_config = found["version"], found["copy"], found["stock_config"]

    def start(self) -> None:
        rpc.call(self._folder, "start", self.name)

    def stop(self) -> None:
        rpc.call(self._folder, "stop", self.name)

    def release(self) -> None:
        self.install()  # which starts it again if it is paused

    def trouble(self) -> str | None:
        return self._trouble()

    def copy(self) -> Copy | None:
        return self._copy
