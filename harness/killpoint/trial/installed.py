"""A subject that `--install` brings. Its kubelet starts it, and starts it again."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from killpoint.base import loop, polling
from killpoint.base.errors import KillpointError, Unanswerable
from killpoint.install import certificates, installation, installer
from killpoint.kube import objects
from killpoint.kube.api import CRDS, METADATA_LIST
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import withholding
from killpoint.trial.supervisor import MAX_CRASHES
from killpoint.trial.waiter import PAUSE

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial


class InstalledSubject:
    """As much of a `Subject` as waits and scenarios need."""

    may_rerun = has_children = False

    def __init__(self, trial: "Trial") -> None:
        self._trial = trial
        self._cluster = trial.testbed.cluster
        self._containers = trial.containers

    @property
    def running(self) -> bool:
        """It counts as down for good when a command would not be started again."""
        history = self._trial.history
        crashes = sum(bool(exit.code) and not exit.killed for exit in history.exits)
        return crashes <= (MAX_CRASHES if history.is_disturbed else 0)

    @property
    def alive(self) -> bool:
        return self.running

    @property
    def connected(self) -> bool:
        return self._containers.is_installing or self._containers.are_back

    def busy(self) -> bool:
        trial = self._trial
        repeats = trial.recorder.repetition.goes_on(trial.recorder.now())
        return not self.connected or (not repeats and (trial.proxy.busy or self._containers.busy()))

    def supervise(self, *, is_refused: bool) -> None:
        if trouble := self._containers.trouble():
            raise Unanswerable(trouble)

    def start(self) -> None:
        pass

    def stop(self) -> None:
        raise Unanswerable("this scenario stops its subject, which it cannot do to an installed one")

    def install(self) -> None:
        """Return once it is ready for a job, and has done what it does by itself."""
        trial, cluster, job = self._trial, self._cluster, self._trial.history.job
        defined = self._definitions()
        trial.proxy.expects_new_kinds = True

        def is_ready() -> bool:
            trial.waiter.give_way()  # probes and leader election leave the cores idle for seconds
            return not any(self._unready())

        try:
            self._apply()
            polling.until(
                is_ready,
                f"{job.subject} was not ready",
                check=self._check,
                evidence=lambda: "; ".join(self._unready()),
                seconds=max(polling.PATIENCE_SECONDS, job.times.patience),
            )
            # The clean run measures what it writes for itself, and the others then know.
            quiet = min(PAUSE, job.times.settle) if trial.history.plan else job.times.settle
            kinds, requests = trial.workload.root_kinds, trial.history.requests
            trial.waiter.until(lambda _: any(each.kind in kinds for each in requests), job.times.patience)
            trial.waiter.for_silence(quiet)
            if self._definitions() != defined:
                cluster.rediscover()
            loop.run(trial.testbed.observer.refresh())
        finally:
            trial.proxy.expects_new_kinds = False
            with contextlib.suppress(KillpointError):  # it may have generated a password, and printed it
                for secret in cluster.api.request(
                    "GET", "/api/v1/secrets?fieldSelector=type!=helm.sh/release.v1"
                )["items"]:
                    withholding.learn_manifest(secret, "Secret")
            self._containers.begin()
        trial.workload.go_where_watched()
        for uid in list(trial.recorder.latest):
            trial.recorder.record(e.Given(uid=uid, origin="cluster"))

    def _apply(self) -> None:
        cluster, job = self._cluster, self._trial.history.job
        blanks = self._trial.workload.blanks
        parts = {
            path: installation.read(path, job.values, blanks, cluster.site.program) for path in job.install
        }
        found = [obj for part in parts.values() for obj in part]
        if certificates.are_expected(found) and not certificates.are_issued(cluster, found):
            cluster.define(certificates.definitions())
            self._containers.run_beside(lambda: certificates.Issuer(cluster.api.aio).run())
        for path, part in parts.items():
            if installation.is_chart(path):
                installer.chart(cluster, path, job.values, self._check)
            else:
                installer.manifests(cluster, path, part, self._check)

    def _check(self) -> None:
        self._trial.testbed.check_cancelled()
        if trouble := self._trial.testbed.trouble() or self._containers.trouble():
            raise KillpointError(trouble)
        self._containers.check_starts()

    def _definitions(self) -> set[str]:
        listing = loop.run(self._cluster.api.aio.request("GET", CRDS.path(), accept=METADATA_LIST))
        return set(map(objects.name, listing["items"] or ()))

    def _needed(self, path: str) -> list[Object]:
        """The installation's objects, and Kubernetes' own, such as its DNS."""
        found, foreign = self._cluster.api.request("GET", path)["items"], self._containers.foreign
        return [o for o in found if objects.uid(o) not in foreign or objects.namespace(o) == "kube-system"]

    def _unready(self) -> Iterator[str]:
        """Why the installation cannot take a job yet."""
        for pod in self._needed("/api/v1/pods"):
            if not (objects.holds(pod, "Ready") or objects.finished(pod) or objects.terminating(pod)):
                statuses = pod["status"].get("containerStatuses", ())
                waits = [each["state"]["waiting"] for each in statuses if "waiting" in each["state"]]
                why = next((": ".join(filter(None, map(w.get, ("reason", "message")))) for w in waits), "")
                yield f"{pod['metadata']['name']}: {why or 'it is not ready'}"
        for plural in ("deployments", "statefulsets"):
            for each in self._needed(f"/apis/apps/v1/{plural}"):
                if each["status"].get("readyReplicas", 0) < each["spec"]["replicas"]:
                    failure = [
                        c for c in each["status"].get("conditions", ()) if c["type"] == "ReplicaFailure"
                    ]
                    yield f"{objects.name(each)}: {failure[0]['message'] if failure else 'too few pods'}"
        for job in self._needed("/apis/batch/v1/jobs"):
            if not (objects.holds(job, "Complete") or objects.holds(job, "Failed") or job["spec"]["suspend"]):
                yield f"the Job {objects.name(job)} has not ended"
