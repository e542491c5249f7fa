"""The Cluster kind: a master and its workers, as StatefulSets. It runs until it is deleted."""

from killpoint_reference import manifests
from killpoint_reference.controller import Controller
from killpoint_reference.manifests import Job
from killpoint_reference.objects import Object, deleting, owned_by, owners


class Clusters(Controller):
    kind = "Cluster"
    roles = ("master", "worker")

    def job(self, root: Object) -> Job:
        spec = root["spec"]
        options = {key: spec[key] for key in ("image", "command") if key in spec}
        return Job(root["metadata"]["name"], self.api.namespace, spec["workers"], **options)

    def create(self, root: Object, job: Job) -> Object:
        self.put(owned_by(root, manifests.service(job, "master")))
        self.put(owned_by(root, manifests.stateful_set(job, "master", 1)))
        self.put(owned_by(root, manifests.stateful_set(job, "worker", job.replicas)))
        return {}

    def tend(self, root: Object, pods: list[Object]) -> None:
        """The StatefulSets replace their own pods. The size is compared each time, so no resize is lost."""
        workers = self.api.get("StatefulSet", f"{root['metadata']['name']}-worker")
        if workers and workers["spec"]["replicas"] != root["spec"]["workers"]:
            self.api.merge(workers, {"spec": {"replicas": root["spec"]["workers"]}})

    def stop(self, root: Object, pods: list[Object]) -> None:
        for role in self.roles:
            found = self.api.get("StatefulSet", f"{root['metadata']['name']}-{role}")
            if found and owners(found) == [root["metadata"]["uid"]] and not deleting(found):
                self.api.delete(found)
