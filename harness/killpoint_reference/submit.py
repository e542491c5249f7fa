"""The client. Its root is the driver pod, so that comes first and owns the rest."""

from killpoint_reference import manifests
from killpoint_reference.api import Api, insist
from killpoint_reference.errors import ApiError, Error
from killpoint_reference.gangs import Gangs
from killpoint_reference.gate import open_gate
from killpoint_reference.manifests import Job
from killpoint_reference.objects import APP_ID, Object, deleting, ended, owned_by, phase, same_origin


class Submission:
    def __init__(self, api: Api, gangs: Gangs, job: Job) -> None:
        self.api = api
        self.gangs = gangs
        self.job = job

    def submit(self) -> Object:
        """Start the job, or finish starting it, and return its driver. Any failure rolls it back."""
        self.own_driver()  # a cluster that cannot even be read has nothing to roll back
        try:
            return self.start()
        except (Error, KeyboardInterrupt) as cause:
            try:
                insist(self.roll_back)
            except ApiError as error:
                advice = f"delete the pod {self.job.name}-driver if it exists"
                raise Error(f"{cause}; the rollback failed too ({error}): {advice}") from error
            raise

    def start(self) -> Object:
        driver = self.api.ensure(manifests.driver(self.job))  # gated: it cannot be scheduled yet
        for resource in manifests.pre_resources(self.job):
            self.put(owned_by(driver, resource))
        self.gangs.reconcile(self.pods())
        open_gate(self.api, driver)
        self.put(owned_by(driver, manifests.service(self.job, "driver")))
        return driver

    def put(self, resource: Object) -> None:
        self.api.ensure(resource)

    def roll_back(self) -> None:
        # Look it up: a create that was answered with an error may have been stored all the same.
        if driver := self.own_driver():
            self.api.delete(driver)

    def watch(self, driver: Object) -> str:
        """Tend the gang until the driver is Succeeded, Failed or Deleted, and say which."""
        for _ in self.api.changes("Pod", f"{APP_ID}={self.job.name}"):
            pods = insist(self.tend_gang)
            now = next((pod for pod in pods if pod["metadata"]["uid"] == driver["metadata"]["uid"]), None)
            if now is None or deleting(now):
                return "Deleted"
            if ended(now):
                return phase(now)
        raise Error("the API server no longer serves pods")

    def tend_gang(self) -> list[Object]:
        pods = self.pods()
        self.gangs.reconcile(pods)
        return pods

    def pods(self) -> list[Object]:
        return self.api.items("Pod", f"{APP_ID}={self.job.name}")

    def own_driver(self) -> Object | None:
        wanted = manifests.driver(self.job)
        found = self.api.get("Pod", wanted["metadata"]["name"])
        return found if found and same_origin(found, wanted) else None
