"""A cluster that the user already has. killpoint installs no scheduler in it, and removes all it made."""

import asyncio
import sys
from collections.abc import Callable, Collection, Sequence

from killpoint.base import loop
from killpoint.base.errors import ApiError, KillpointError, UsageError
from killpoint.base.progress import step
from killpoint.clusters import run_marker
from killpoint.clusters.daemon import stopped_on_error
from killpoint.clusters.real import RealCluster
from killpoint.clusters.site import Site
from killpoint.kube import objects
from killpoint.kube.api import Api, Object
from killpoint.process import processes

Permission = tuple[str, str, str]  # verbs, group, resource

# The observer follows every kind, because anything may be what leaks.
_ALWAYS: list[Permission] = [
    ("get list watch", "*", "*"),
    ("create patch delete", "", "namespaces"),
    ("create patch delete", "", "pods"),
    ("create delete", "", "serviceaccounts"),
    ("patch", "", "pods/status"),
]
_FOR_CRDS: list[Permission] = [("create delete", "apiextensions.k8s.io", "customresourcedefinitions")]
_FOR_RESTARTS: list[Permission] = [("patch", "apps", "deployments/scale")]
_CONTACT_SECONDS = 10


class ExistingCluster(RealCluster):
    name = "existing"
    shared = True

    def __init__(
        self, site: Site, scheduler_permissions: Callable[[Api, Collection[str]], list[Permission]]
    ) -> None:
        super().__init__(site)
        self._scheduler_permissions = scheduler_permissions

    def start(self, crds: Sequence[Object] = ()) -> None:
        with step("Connecting to the cluster", estimate=3), stopped_on_error(self.stop):
            self.connect()
            self._require(_FOR_CRDS if not all(map(self.api.exists, crds)) else [])
            self._inspect_nodes()
            self._mark_run()
            self.install_crds(crds)

    def connect(self) -> None:
        """Sign in and check the permissions. This makes nothing."""
        assert self.site.kubeconfig
        self.kubeconfig = self.site.kubeconfig
        self._make_folder()
        self._sign_in()
        self._check_connection()
        self._require(_ALWAYS + (_FOR_RESTARTS if self.site.restart_schedulers else []))
        self._require(self._scheduler_permissions(self.api, self.schedulers))

    def _require(self, permissions: Sequence[Permission]) -> None:
        if denied := self._denied(permissions):
            raise KillpointError(
                f"the user of {self.kubeconfig} may not, in all namespaces: {'; '.join(denied)}. "
                "Nothing was made. `--cluster local` needs no permission."
            )

    def _check_connection(self) -> None:
        try:
            loop.run(asyncio.wait_for(self.api.aio.request("GET", "/api"), _CONTACT_SECONDS))
        except (ApiError, TimeoutError) as error:
            refused = isinstance(error, ApiError) and error.code in (401, 403)
            problem = "refuses the credentials of" if refused else "cannot be reached with"
            cause = error.__cause__ or error
            raise KillpointError(
                f"the cluster at {self.api.aio.server} {problem} {self.kubeconfig}: "
                f"{str(cause) or 'no answer'}. `--cluster local` needs no cluster of yours."
            ) from error
        self._read_version()

    def _denied(self, permissions: Sequence[Permission]) -> list[str]:
        lacking = []
        for verbs, group, name in permissions:
            resource, _, subresource = name.partition("/")
            asked = {"group": group, "resource": resource, "subresource": subresource}
            if denied := [verb for verb in verbs.split() if not self._may(asked | {"verb": verb})]:
                lacking.append(f"{', '.join(denied)} {'every kind' if name == '*' else name}")
        return lacking

    def _may(self, attributes: Object) -> bool:
        review = {"spec": {"resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(self.api.request("POST", path, review)["status"]["allowed"])

    def _mark_run(self) -> None:
        undo = self._started.enter_context(processes.Undo())
        super()._mark_run()
        assert self.marker
        arguments = [str(self.kubeconfig), self._login.context, self.marker.id, "."]
        undo.on_death([sys.executable, "-m", "killpoint.clusters.cleanup", *arguments])

    def _clean_up(self, marker: run_marker.RunMarker) -> None:
        with step("Removing what the run made", estimate=15):
            super()._clean_up(marker)

    def _put_crd(self, crd: Object) -> Object:
        """A definition that is there is used as it is."""
        assert self.marker
        if self.api.exists(crd):
            return self.api.get(crd)
        return self.api.create(self.marker.labelled(crd, common=True))

    def provide(self, obj: Object) -> Object:
        if self._is_foreign(obj):
            raise UsageError(
                f"the cluster already has {objects.label(obj)}, and killpoint changes nothing that it did "
                "not make. Leave it out, or put {id} in its name."
            )
        return super().provide(obj)
