"""How a scheduler runs: as processes beside the cluster, or as pods in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from killpoint.base import polling
from killpoint.base.errors import KillpointError, NotInstalled
from killpoint.clusters.base import Cluster
from killpoint.clusters.daemon import Daemon
from killpoint.kube.objects import Object

Copy = tuple[list[str], dict[str, str]]  # a command, and its environment


class Host(ABC):
    name: str
    version: str  # known once it is installed
    in_cluster = False
    restartable = True
    stock_config = True  # the configuration is killpoint's own

    @abstractmethod
    def install(self) -> None:
        """Put its definitions and configuration in the cluster and start it, or raise Unavailable."""

    def definitions(self) -> list[Object]:
        """The CRDs that `install` will want, where they can be installed beforehand."""
        return []

    def head_start(self) -> None:  # noqa: B027
        """Begin what `install` would otherwise have to wait for."""

    @abstractmethod
    def start(self) -> None:
        """Start it after `stop`, and wait until it is ready."""

    @abstractmethod
    def stop(self) -> None:
        """Kill it, if it runs."""

    @abstractmethod
    def trouble(self) -> str | None:
        """If it died unasked: which program, and how its log ends."""

    def require_restartable(self) -> None:
        if not self.restartable:
            raise NotInstalled(
                f"this restarts the cluster's own {self.name}, which --restart-schedulers allows"
            )

    def restart(self) -> None:
        self.stop()
        self.start()

    def release(self) -> None:
        """The run is over."""
        self.stop()

    def copy(self) -> Copy | None:
        """How to run one more instance as a subject, where that can be done."""
        return None

    def evidence(self) -> str:
        return ""

    def wait(self, what: str, done: Callable[[], object]) -> None:
        def check() -> None:
            if trouble := self.trouble():
                raise KillpointError(trouble)

        polling.until(done, f"{self.name} did not {what}", check=check, evidence=self.evidence)


class ProcessHost(Host):
    """A scheduler that runs as processes beside the local cluster."""

    @staticmethod
    @abstractmethod
    def prepare(overrides: Mapping[str, Path], version: str) -> object:
        """Get or build all that it needs, or raise Unavailable."""

    @abstractmethod
    def __init__(self, cluster: Cluster, version: str) -> None: ...


class DaemonHost(ProcessHost):
    """A scheduler that is one process."""

    _daemon: Daemon

    def stop(self) -> None:
        self._daemon.stop()

    def trouble(self) -> str | None:
        return self._daemon.trouble()

    def evidence(self) -> str:
        return self._daemon.tail()
