"""A scheduler that runs in the cluster, as Deployments that are found by their pods' labels."""

import contextlib
import re
import threading
from collections.abc import Sequence

from killpoint.base import polling
from killpoint.base.errors import ApiError, KillpointError, NotInstalled, Unavailable
from killpoint.clusters import run_marker
from killpoint.clusters.real import RealCluster
from killpoint.kube import evidence, objects, selectors
from killpoint.kube.api import PODS, Api, Object, Resource
from killpoint.schedulers.hosts import Host

_DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments", True)
_READY_SECONDS = 600  # it may have an image to pull


def find(api: Api, pod_selectors: Sequence[str]) -> list[Object]:
    """A Deployment for each selector, or none at all."""
    deployments = api.request("GET", _DEPLOYMENTS.path())["items"]
    found = [
        [d for d in deployments if selectors.matches(selector, objects.labels(d["spec"]["template"]))]
        for selector in pod_selectors
    ]
    return [each[0] | {"apiVersion": "apps/v1", "kind": "Deployment"} for each in found] if all(found) else []


def version_of(deployments: Sequence[Object]) -> str:
    deployment = deployments[0]
    template = deployment["spec"]["template"]
    tag = template["spec"]["containers"][0]["image"].partition("@")[0].rpartition("/")[2].partition(":")[2]
    stated = tag or objects.labels(deployment).get("app.kubernetes.io/version", "unknown")
    return re.sub(r"^(scheduler-(plugin-)?)?(v(?=\d))?", "", stated)


def _path(deployment: Object) -> str:
    return _DEPLOYMENTS.path(objects.namespace(deployment), objects.name(deployment))


def _restarts(pod: Object) -> int:
    return sum(status["restartCount"] for status in pod["status"].get("containerStatuses") or ())


class Deployed(Host):
    in_cluster = True
    stock_config = False

    def __init__(self, name: str, pod_selectors: Sequence[str], cluster: RealCluster) -> None:
        self.name, self.version = name, "unknown"
        self.restartable = cluster.site.restart_schedulers or not cluster.shared
        self._shared = cluster.shared
        self._selectors = pod_selectors
        self._api = cluster.api
        self._marker = cluster.marker
        cluster.log_sources.append(self.logs)
        self._deployments: list[Object] = []
        self._paused = False
        self._seen: dict[str, int] | None = None  # each pod's restarts, when it was last known to work
        self._changing = threading.Lock()
        self._trouble = polling.throttled(self._look_for_trouble, 2)

    def find(self) -> bool:
        self._deployments = find(self._api, self._selectors)
        if self._deployments:
            self.version = version_of(self._deployments)
        return bool(self._deployments)

    def install(self) -> None:
        if not self.find():
            missing = f"no Deployment's pods have the labels {' or '.join(self._selectors)}"
            if not self._shared:
                raise Unavailable(f"the chart did not install {self.name}: {missing}.")
            raise NotInstalled(
                f"the cluster has no {self.name}: {missing}. killpoint installs no scheduler in a cluster of "
                "yours; `--cluster local` brings its own."
            )
        if idle := [d for d in self._deployments if not d["spec"]["replicas"]]:
            raise Unavailable(f"the {objects.label(idle[0])} is scaled to 0")
        self._await_pods()

    def pods(self) -> list[Object]:
        return [
            pod | {"apiVersion": "v1", "kind": "Pod"}
            for deployment, selector in zip(self._deployments, self._selectors, strict=False)
            for pod in self._api.request(
                "GET", f"{PODS.path(objects.namespace(deployment))}?labelSelector={selector}"
            )["items"]
            if not objects.finished(pod)
        ]

    def _await_pods(self) -> None:
        wanted = sum(deployment["spec"]["replicas"] for deployment in self._deployments)

        def ready() -> bool:
            pods = self.pods()
            for pod in pods:
                if problem := evidence.lasting_pull_failure(self._api, pod):
                    raise Unavailable(
                        f"{self.name} {problem}. On kind, --image names one from this machine. "
                        "`--cluster local` needs no image."
                    )
                if objects.waits_for(pod, "CrashLoopBackOff"):
                    raise KillpointError(f"{self.name} keeps exiting. {self.evidence()}")
            if sum(objects.holds(pod, "Ready") and not objects.terminating(pod) for pod in pods) < wanted:
                return False
            self._seen = {objects.uid(pod): _restarts(pod) for pod in pods if not objects.terminating(pod)}
            return True

        message = f"the pods of {self.name} did not become ready"
        polling.until(ready, message, evidence=self.evidence, seconds=_READY_SECONDS)

    def _kill_pods(self) -> None:
        self.require_restartable()
        pods = self.pods()
        for pod in pods:
            # With no grace at all the pod would vanish while its process still ran.
            self._api.delete(pod, grace=1)
        polling.until(
            lambda: not any(map(self._api.exists, pods)), f"the pods of {self.name} were not deleted"
        )

    def restart(self) -> None:
        with self._changing:
            self._kill_pods()
            self._await_pods()

    def stop(self) -> None:
        self.require_restartable()
        with self._changing:
            self._paused, self._seen = True, None
            for deployment in self._deployments:
                self._note(deployment, f"{_path(deployment)} {deployment['spec']['replicas']}")
                self._api.patch(deployment, {"spec": {"replicas": 0}}, "scale")
            while self.pods():
                self._kill_pods()

    def start(self) -> None:
        with self._changing:
            for deployment in self._deployments:
                self._api.patch(deployment, {"spec": {"replicas": deployment["spec"]["replicas"]}}, "scale")
                self._note(deployment, None)
            self._paused = False
            self._await_pods()

    def _note(self, deployment: Object, value: str | None) -> None:
        if self._marker:
            self._marker.annotate(run_marker.PAUSED + objects.uid(deployment), value)

    def release(self) -> None:
        if self._paused and self._marker:
            self.start()

    def trouble(self) -> str | None:
        return self._trouble()

    def _look_for_trouble(self) -> str | None:
        if self._seen is None or not self._changing.acquire(blocking=False):
            return None
        try:
            now = {objects.uid(pod): _restarts(pod) for pod in self.pods()}
            if self._seen and not self._seen.items() <= now.items():
                return (
                    f"a pod of {self.name} was restarted or deleted, and not by killpoint. {self.evidence()}"
                )
        except ApiError as error:
            return str(error)
        finally:
            self._changing.release()
        return None

    def logs(self) -> dict[str, str]:
        return evidence.pod_logs(self._api, self.pods(), lines=5000)

    def evidence(self) -> str:
        with contextlib.suppress(ApiError):
            pods = sorted(self.pods(), key=_restarts, reverse=True)
            for name, text in evidence.pod_logs(self._api, pods[:1], lines=5).items():
                return f"The log of {name} ends:" + "".join(f"\n    {x[:400]}" for x in text.splitlines())
            for line in evidence.events(self._api, objects.namespace(self._deployments[0]), most=1):
                return f"The last event was: {line}"
        return ""
