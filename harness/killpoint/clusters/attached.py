"""A cluster that runs without this process: kind, a kept one, or the user's own."""

from collections.abc import Sequence

from killpoint.base import polling
from killpoint.clusters import definitions, janitor, tenancy
from killpoint.clusters.base import Cluster
from killpoint.clusters.tenancy import Tenancy
from killpoint.kube import objects
from killpoint.kube.api import Object


class Attached(Cluster):
    tenancy: Tenancy | None = None  # where the cluster outlives the run
    _tidy = True

    def _move_in(self) -> None:
        self.lasting = True
        self.tenancy = stay = Tenancy(self.api)
        self._started.callback(self._move_out, stay)
        stay.begin(self._refresh_login)
        self.empty_namespace = tenancy.anchor(stay.id)

        def is_over(anchor: Object) -> bool:
            # A kept cluster serves one run at a time.
            is_other = objects.name(anchor) != tenancy.anchor(stay.id)
            return is_other and (not self.shared or janitor.is_silent(anchor))

        if janitor.is_needed(self.api, is_over):
            janitor.clean(self.api, is_over, wait=False)

    def _move_out(self, stay: Tenancy) -> None:
        stay.end()
        if self._tidy:
            janitor.clean(self.api, janitor.after(stay.id), wait=self.shared)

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
        return self.api.create(self.tenancy.labelled(obj) if self.tenancy else obj)

    def provide(self, obj: Object) -> Object:
        if self.tenancy and not self._is_foreign(obj):
            obj = self.tenancy.labelled(obj, common=True)
        return self.api.apply(obj)

    def _is_foreign(self, obj: Object) -> bool:
        return self.api.exists(obj) and tenancy.RUN not in objects.labels(self.api.get(obj))

    async def note(self, namespace: str, path: str, uid: str) -> None:
        if self.tenancy:
            await self.tenancy.note(namespace, path, uid)

    def release_namespace(self, name: str) -> None:
        if self.shared:
            self.api.delete(tenancy.namespace(name))
        elif self.tenancy:
            self.api.patch(tenancy.namespace(name), {"metadata": {"labels": {tenancy.RUN: None}}})
