"""The client. Its root is the driver pod, so that comes first and owns the rest."""

from killpoint_reference import manifests
from killpoint_reference.api import Api, insist
from killpoint_reference.errors import ApiError, Error
from killpoint_reference.gangs import Gangs
from killpoint_reference.gate import is_gated, open_gate
from killpoint_reference.manifests import Job
from killpoint_reference.objects import APP_ID, Object, deleting, ended, owned_by, phase, same_origin


class Submission:
    def __init__(self, api: Api, gangs: Gangs, job: Job) -> None:
        self.api = api
        self.gangs = gangs
        self.job = job

    def submit(self) -> Object:
        """Start the job, or finish starting it, and return its driver. A failure rolls it back."""
        self.own_driver()  # a cluster that cannot even be read has nothing to roll back
        try:
            return self.start()
        except (Error, KeyboardInterrupt) as cause:
            try:
                started = insist(self.roll_back)
            except ApiError as error:
                advice = f"delete the pod {self.job.name}-driver if it exists"
                raise Error(f"{cause}; the rollback failed too ({error}): {advice}") from error
            if started and isinstance(cause, Error):
                return started
            raise

    def start(self) -> Object:
        driver = self.api.ensure(manifests.driver(self.job))  # gated: it cannot be scheduled yet
        for resource in manifests.pre_resources(self.job):
            self.put(owned_by(driver, resource))
        self.gangs.reconcile(self.pods())
        self.put(owned_by(driver, manifests.service(self.job, "driver")))
        open_gate(self.api, driver)  # last, because it cannot be undone
        return driver

    def put(self, resource: Object) -> None:
        self.api.ensure(resource)

    def roll_back(self) -> Object | None:
        """Returns the driver if its gate is open: it may have run, and a rerun would run it twice."""
        # Look it up: a write that was answered with an error may have been stored all the same.
        driver = self.own_driver()
        if driver is None or deleting(driver):
            return None
        if not is_gated(driver):
            return driver
        self.api.delete(driver)
        return None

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
