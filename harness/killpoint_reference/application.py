"""The Application kind: a driver, its executor template, and executors made later from that template."""

import json

from killpoint_reference import manifests, priority
from killpoint_reference.controller import Controller
from killpoint_reference.errors import Error
from killpoint_reference.gate import open_gate
from killpoint_reference.manifests import Job
from killpoint_reference.objects import (
    APP_ID,
    ROLE,
    Object,
    deleting,
    ended,
    owned_by,
    owners,
    phase,
    with_role,
)


class Applications(Controller):
    kind = "Application"
    roles = ("driver", "executor")

    def job(self, root: Object) -> Job:
        spec = root["spec"]
        options = {
            key: spec[key] for key in ("image", "command", "scheduler", "queue", "gang") if key in spec
        }
        name, priority_class = root["metadata"]["name"], priority.class_name(root)
        return Job(name, self.api.namespace, spec["executors"], priority_class=priority_class, **options)

    def create(self, root: Object, job: Job) -> Object:
        wanted = owned_by(root, manifests.driver(job))
        driver = _driver(root, self.api.items("Pod", f"{APP_ID}={job.name}"))
        if driver is None and job.priority_class:
            priority.create(self.api, root)
            self.api.create(wanted, dry_run=True)  # refused until admission has heard of the class
        driver = driver or self.api.ensure(wanted)
        for resource in manifests.pre_resources(job):
            self.put(owned_by(driver, resource))
        if job.gang:
            self.gangs.reconcile(self.api.items("Pod", f"{APP_ID}={job.name}"))
        # The gate opens only once this is recorded, so a driver that has run is never made again.
        return {"driverUID": driver["metadata"]["uid"]}

    def outcome(self, root: Object, pods: list[Object]) -> tuple[str, str] | None:
        driver = _driver(root, pods)
        if driver is None or driver["metadata"]["uid"] != root["status"].get("driverUID"):
            return "Failed", "the driver was deleted"
        return (phase(driver), f"the driver {phase(driver).lower()}") if ended(driver) else None

    def tend(self, root: Object, pods: list[Object]) -> None:
        if driver := _driver(root, pods):
            open_gate(self.api, driver)
            if root["spec"]["createExecutors"] and phase(driver) == "Running":
                self.create_executors(self.job(root), driver, pods)

    def create_executors(self, job: Job, driver: Object, pods: list[Object]) -> None:
        names = [f"{job.name}-executor-{number}" for number in range(1, job.replicas + 1)]
        present = {pod["metadata"]["name"] for pod in pods}
        for name in (name for name in names if name not in present):
            stored = self.api.get("ConfigMap", f"{job.name}-template") or {}
            try:
                executor = json.loads(stored["data"][manifests.TEMPLATE_KEY])
                executor["metadata"]["name"] = name
            except (KeyError, TypeError, ValueError) as error:
                raise Error(f"the ConfigMap {job.name}-template is missing or holds no executor") from error
            self.api.ensure(owned_by(driver, executor))

    def stop(self, root: Object, pods: list[Object]) -> None:
        if driver := _driver(root, pods):
            self.api.delete(driver)  # it owns the template, the executors and the placeholders

    def wind_up(self, root: Object, pods: list[Object]) -> None:
        driver = _driver(root, pods)
        if driver is None or not ended(driver):
            self.stop(root, pods)
        elif not all(map(deleting, with_role(pods, "executor"))):  # the driver is kept for its log
            self.api.delete_all("Pod", f"{APP_ID}={root['metadata']['name']},{ROLE}=executor")


def _driver(root: Object, pods: list[Object]) -> Object | None:
    ours = (pod for pod in with_role(pods, "driver") if owners(pod) == [root["metadata"]["uid"]])
    return next((pod for pod in ours if not deleting(pod)), None)
