"""What the rest of killpoint needs from a cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from killpoint.api import Api, Object


class Cluster(Protocol):
    name: str  # the back end, as reports show it
    api: Api  # an administrator's client
    kubeconfig: Path  # the same credentials, for programs
    folder: Path  # only this user can read it, and it goes with the cluster
    components: dict[str, str]  # name to version

    def install_crds(self, crds: Sequence[Object]) -> None:
        """Return once the kinds are served and the garbage collector knows them."""

    def create_namespace(self, name: str) -> None:
        """Return once the namespace accepts pods."""

    async def finish_pod(self, pod: Object, *, failed: bool) -> None:
        """End a pod's containers, so that its phase becomes Failed or Succeeded. The pod is kept."""

    def trouble(self) -> str | None:
        """If a part of the cluster has died: which, and where its log is."""

    def stop(self) -> None: ...
