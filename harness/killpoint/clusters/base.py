"""What the rest of killpoint needs from a cluster."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from killpoint.base.errors import ApiError
from killpoint.clusters.daemon import new_folder
from killpoint.clusters.site import Site
from killpoint.kube import credentials, tls
from killpoint.kube.api import Api, Object
from killpoint.node import flavors
from killpoint.process import processes

SIMULATED_QUOTA = {"cpu": "32", "memory": "128Gi"}


class Cluster(ABC):
    name: str  # the back end, as reports show it
    api: Api  # an administrator's client
    kubeconfig: Path  # the same credentials, for programs
    folder: Path  # only this user can read it, and it goes with the run
    has_pod_logs = False  # containers run, so there are logs and events to keep
    has_small_nodes = False  # a few trials' pods fill them
    pods_start_slowly = False  # a bound pod stays Pending while its containers start
    pods_use_cpu = False  # of this machine, so fewer trials run at a time
    schedulers_are_pods = False
    lasting = False  # it outlives the run
    shared = False  # other people's objects are in it
    empty_namespace: str | None = None  # one that only the cluster's own controllers fill
    schedulers: Collection[str] = ()  # those that the run will ask for
    server_folder: Path | None = None  # for `rpc.call`, where another process holds the cluster's programs

    def __init__(self, site: Site | None = None) -> None:
        self.site = site or Site()
        self.components: dict[str, str] = {}  # name to version
        self.quota = SIMULATED_QUOTA | self.site.quota  # of each trial's queue
        self._started = contextlib.ExitStack()

    @abstractmethod
    def start(self, crds: Sequence[Object] = ()) -> None:
        """Return once it takes trials. After an error nothing is left running."""

    def start_beside(self, crds: Sequence[Object], work: Callable[[], None]) -> None:
        """Start, and do `work`, which needs the API server and none of the controllers."""
        self.start(crds)
        work()

    @abstractmethod
    def install_crds(self, crds: Sequence[Object]) -> None:
        """Return once the kinds are served."""

    def define(self, crds: Sequence[Object]) -> None:
        """As `install_crds`, for a caller that calls `rediscover` later."""
        self.install_crds(crds)

    def rediscover(self) -> None:  # noqa: B027
        """Return once the collector knows every kind."""

    @abstractmethod
    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        """End a pod's containers, so that its phase becomes Failed or Succeeded. The pod is kept."""

    @abstractmethod
    def logs(self) -> dict[str, str]:
        """By name, what the cluster's own parts have to say about a run that failed."""

    def trouble(self) -> str | None:
        """If a part of the cluster has died: which, and how its log ends."""
        return None

    def proxy_identity(self) -> tls.Identity:
        (folder := self.folder / "proxy").mkdir(exist_ok=True)
        return credentials.new_identity(folder)

    def stop(self) -> None:
        self._started.close()

    def create(self, obj: Object) -> Object:
        """Make an object of one trial's outside its namespace."""
        return self.api.create(obj)

    def provide(self, obj: Object) -> Object:
        """Make or update an object that every trial shares."""
        return self.api.apply(obj)

    async def note(self, namespace: str, path: str, uid: str) -> None:  # noqa: B027
        """Hear of an object that a trial's subject made outside its namespace."""

    def create_namespace(self, name: str) -> None:
        """Return once the namespace accepts pods."""
        self._create_namespace({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        metadata = {"name": "default", "namespace": name}
        try:
            self.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        except ApiError as error:
            if error.code != 409:  # the controller manager may be first
                raise

    def _create_namespace(self, namespace: Object) -> None:
        try:
            self.create(namespace)
        except ApiError as error:
            if error.code != 409 or self.shared:
                raise

    def release_namespace(self, name: str) -> None:  # noqa: B027
        """It is empty, and by default it stays: deleting one takes seconds and slows every later trial."""

    def flavor_labels(self, flavor: str) -> dict[str, str]:
        return flavors.labels(flavor)

    def _make_folder(self) -> None:
        self.folder = new_folder()
        self._started.callback(processes.discard, self.folder)

    def _read_version(self) -> None:
        self.components["kubernetes"] = self.api.version()
