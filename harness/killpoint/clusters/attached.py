"""A cluster that runs without this process: kind, a kept one, or the user's own."""

from collections.abc import Sequence

from killpoint.base import polling
from killpoint.clusters import cleanup, definitions, run_marker
from killpoint.clusters.base import Cluster
from killpoint.clusters.run_marker import RunMarker
from killpoint.clusters.site import Site
from killpoint.kube import objects
from killpoint.kube.api import Object


class Attached(Cluster):
    marker: RunMarker | None = None  # where the cluster outlives the run
    _tidy = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._released: list[str] = []

    def _mark_run(self) -> None:
        self.lasting = True
        self.marker = marker = RunMarker(self.api)
        self._started.callback(self._clean_up, marker)
        marker.begin(self._refresh_login)
        self.empty_namespace = run_marker.namespace_of(marker.id)

        def is_over(run_namespace: Object) -> bool:
            # A kept cluster serves one run at a time.
            is_other = objects.name(run_namespace) != run_marker.namespace_of(marker.id)
            return is_other and (not self.shared or cleanup.is_expired(run_namespace))

        if cleanup.is_needed(self.api, is_over):
            cleanup.clean(self.api, is_over, wait=False)

    def _clean_up(self, marker: RunMarker) -> None:
        marker.end()
        if self._tidy:
            self.api.discard(map(run_marker.namespace, self._released))  # empty, so `clean` need not look in
            cleanup.clean(self.api, cleanup.after(marker.id), wait=self.shared)

    def leave_as_it_is(self) -> None:
        """What the run made stays until the next one."""
        self._tidy = False

    def _refresh_login(self) -> None:
        pass

    def install_crds(self, crds: Sequence[Object]) -> None:
        if crds:
            served = definitions.define(self.api, crds, self._put_crd)
            polling.until(served, "the API server did not serve the new kinds")

    def _put_crd(self, crd: Object) -> Object:
        return self.api.apply(crd)

    def create(self, obj: Object) -> Object:
        return self.api.create(self.marker.labelled(obj) if self.marker else obj)

    def provide(self, obj: Object) -> Object:
        if self.marker and not self._is_foreign(obj):
            obj = self.marker.labelled(obj, common=True)
        return self.api.apply(obj)

    def _is_foreign(self, obj: Object) -> bool:
        return self.api.exists(obj) and run_marker.RUN not in objects.labels(self.api.get(obj))

    async def note(self, namespace: str, path: str, uid: str) -> None:
        if self.marker:
            await self.marker.note(namespace, path, uid)

    def release_namespace(self, name: str) -> None:
        if self.shared:
            self.api.delete(run_marker.namespace(name))
        elif self.marker:
            self._released.append(name)  # until the run ends, since deleting one slows the other trials
