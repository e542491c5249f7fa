"""A cluster that the user already has. killpoint installs no scheduler in it, and removes all it made."""

import asyncio
import sys
from collections.abc import Sequence

from killpoint.base import loop
from killpoint.base.errors import ApiError, KillpointError, UsageError
from killpoint.base.progress import step
from killpoint.clusters import tenancy
from killpoint.clusters.daemon import stopped_on_error
from killpoint.clusters.hosts import Host
from killpoint.clusters.real import RealCluster
from killpoint.kube import objects
from killpoint.kube.api import Object
from killpoint.process import processes
from killpoint.schedulers.deployed import Deployed, installed

Need = tuple[str, str, str]  # verbs, group, resource

# The observer follows every kind, because anything may be what leaks.
_NEEDS: list[Need] = [
    ("get list watch", "*", "*"),
    ("create patch delete", "", "namespaces"),
    ("create patch delete", "", "pods"),
    ("create delete", "", "serviceaccounts"),
    ("patch", "", "pods/status"),
]
_FOR_CRDS: list[Need] = [("create delete", "apiextensions.k8s.io", "customresourcedefinitions")]
_FOR_RESTARTS: list[Need] = [("patch", "apps", "deployments/scale")]
_FOR_SCHEDULER: dict[str, list[Need]] = {
    "volcano": [("create delete", "scheduling.volcano.sh", kind) for kind in ("queues", "podgroups")],
    "yunikorn": [],
    "kueue": [
        ("create patch delete", "kueue.x-k8s.io", kind)
        for kind in ("resourceflavors", "clusterqueues", "localqueues", "workloads")
    ],
}
_CONTACT_SECONDS = 10


class ExistingCluster(RealCluster):
    name = "existing"
    shared = True

    def start(self, crds: Sequence[Object] = ()) -> None:
        with step("Connecting to the cluster", estimate=3), stopped_on_error(self.stop):
            self.connect()
            self._require(_FOR_CRDS if not all(map(self.api.exists, crds)) else [])
            self._survey()
            self._move_in()
            self.install_crds(crds)

    def connect(self) -> None:
        """Sign in and check the permissions. This makes nothing."""
        assert self.site.kubeconfig
        self.kubeconfig = self.site.kubeconfig
        self._make_folder()
        self._sign_in()
        self._greet()
        self._require(_NEEDS + (_FOR_RESTARTS if self.site.restart_schedulers else []))
        there = installed(self.api)
        self._require([need for name in self.schedulers if name in there for need in _FOR_SCHEDULER[name]])

    def _require(self, needs: Sequence[Need]) -> None:
        if lacking := self._lacking(needs):
            raise KillpointError(f"{lacking} Nothing was made. `--cluster local` needs no permission.")

    def _greet(self) -> None:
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

    def _lacking(self, needs: Sequence[Need]) -> str:
        lacking = []
        for verbs, group, name in needs:
            resource, _, subresource = name.partition("/")
            asked = {"group": group, "resource": resource, "subresource": subresource}
            if denied := [verb for verb in verbs.split() if not self._may(asked | {"verb": verb})]:
                lacking.append(f"{', '.join(denied)} {'every kind' if name == '*' else name}")
        return f"the user of {self.kubeconfig} may not, in all namespaces: {'; '.join(lacking)}." * bool(
            lacking
        )

    def _may(self, attributes: Object) -> bool:
        review = {"spec": {"resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(self.api.request("POST", path, review)["status"]["allowed"])

    def _move_in(self) -> None:
        undo = self._started.enter_context(processes.Undo())
        super()._move_in()
        assert self.tenancy
        arguments = [str(self.kubeconfig), self._login.context, self.tenancy.id, "."]
        undo.on_death([sys.executable, "-m", "killpoint.clusters.janitor", *arguments])

    def _move_out(self, stay: tenancy.Tenancy) -> None:
        with step("Removing what the run made", estimate=15):
            super()._move_out(stay)

    def _put_crd(self, crd: Object) -> Object:
        """A definition that is there is used as it is."""
        assert self.tenancy
        if self.api.exists(crd):
            return self.api.get(crd)
        return self.api.create(self.tenancy.labelled(crd, common=True))

    def provide(self, obj: Object) -> Object:
        if self._is_foreign(obj):
            raise UsageError(
                f"the cluster already has {objects.label(obj)}, and killpoint changes nothing that it did "
                "not make. Leave it out, or put {id} in its name."
            )
        return super().provide(obj)

    def host(self, scheduler: str, version: str = "") -> Host:
        host = Deployed(scheduler, self.api, self.tenancy)
        host.restartable, host.stock_config = self.site.restart_schedulers, False
        self._hosts.append(host)
        return host
