"""What a job is made of. Nothing here talks to a cluster, and owners are added by whoever writes."""

import json
import zlib
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from killpoint_reference.api import manifest
from killpoint_reference.objects import APP_ID, GROUP, MADE_FOR, ROLE, Object

GATE = f"{GROUP}/pre-resources"
YUNIKORN = "yunikorn.apache.org"
TEMPLATE_KEY = "executor.json"
PLACEHOLDER_SECONDS = 900
IMAGE = "busybox"
COMMAND = ("sleep", "86400")

Placement = Mapping[str, Object]  # by role: the nodeSelector and tolerations of its pods


class Job(NamedTuple):
    name: str
    namespace: str
    replicas: int  # executors, or workers
    image: str = IMAGE
    command: Sequence[str] = COMMAND
    scheduler: str = "default"
    queue: str = "default"  # Volcano's or YuniKorn's
    gang: bool = False
    priority_class: str | None = None
    placement: Placement = MappingProxyType({})


def requests(pods: int = 1) -> Object:
    return {"cpu": f"{100 * pods}m", "memory": f"{64 * pods}Mi"}


def labels(name: str, role: str) -> Object:
    return {APP_ID: name, ROLE: role}


def pod_template(job: Job, role: str) -> Object:
    container = {"name": role, "image": job.image, "command": job.command, "imagePullPolicy": "IfNotPresent"}
    spec = {
        "containers": [{**container, "resources": {"requests": requests()}}],
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": role == "driver",  # only it asks for pods
        **job.placement.get(role, {}),
    }
    if job.priority_class:
        spec["priorityClassName"] = job.priority_class
    return {"metadata": {"labels": labels(job.name, role), "annotations": {}}, "spec": spec}


def member(job: Job, role: str) -> Object:
    """A driver or an executor, without a name."""
    pod = manifest("Pod", **pod_template(job, role))
    meta = pod["metadata"]
    pod["spec"]["restartPolicy"] = "Never"
    if job.scheduler != "default":
        pod["spec"]["schedulerName"] = job.scheduler
    if job.scheduler == "volcano":
        meta["annotations"]["scheduling.k8s.io/group-name"] = job.name
    if job.scheduler == "yunikorn":
        meta["labels"] |= {f"{YUNIKORN}/app-id": _cluster_wide_id(job), f"{YUNIKORN}/queue": job.queue}
    if job.gang:
        meta["annotations"][f"{_gang_keeper(job)}/task-group-name"] = role
    return pod


def driver(job: Job) -> Object:
    pod = member(job, "driver")
    pod["metadata"]["name"] = f"{job.name}-driver"
    pod["spec"]["schedulingGates"] = [{"name": GATE}]
    annotations = pod["metadata"]["annotations"]
    annotations[MADE_FOR] = _digest(repr(job))
    if job.gang:
        groups = [_task_group(job, "driver", 1), _task_group(job, "executor", job.replicas)]
        annotations[f"{_gang_keeper(job)}/task-groups"] = json.dumps(groups)
    if job.gang and job.scheduler == "yunikorn":
        policy = f"placeholderTimeoutInSeconds={PLACEHOLDER_SECONDS}"
        annotations[f"{YUNIKORN}/schedulingPolicyParameters"] = policy
    return pod


def pre_resources(job: Job) -> list[Object]:
    """What must exist before the driver is scheduled."""
    template = manifest(
        "ConfigMap",
        {"name": f"{job.name}-template", "labels": labels(job.name, "template")},
        data={TEMPLATE_KEY: json.dumps(member(job, "executor"))},
    )
    if job.scheduler != "volcano":
        return [template]
    # Only the driver must start at once: it is the driver that asks for executors.
    spec = {"queue": job.queue, "minMember": 1, "minResources": requests(1 + job.replicas)}
    return [manifest("PodGroup", {"name": job.name, "labels": {APP_ID: job.name}}, spec=spec), template]


def service(job: Job, role: str) -> Object:
    spec = {"clusterIP": "None", "selector": labels(job.name, role)}
    return manifest("Service", {"name": f"{job.name}-{role}", "labels": {APP_ID: job.name}}, spec=spec)


def stateful_set(job: Job, role: str, replicas: int) -> Object:
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "serviceName": f"{job.name}-master",
        "selector": {"matchLabels": labels(job.name, role)},
        "template": pod_template(job, role),
    }
    return manifest(
        "StatefulSet", {"name": f"{job.name}-{role}", "labels": labels(job.name, role)}, spec=spec
    )


def placeholder(name: str, originator: Object, group: Object) -> Object:
    """A pod that does nothing but hold one member's room."""
    job = Job(
        name=originator["metadata"]["labels"][APP_ID],
        namespace=originator["metadata"]["namespace"],
        replicas=0,
        priority_class=originator["spec"].get("priorityClassName"),
        placement={
            "placeholder": {key: group[key] for key in ("nodeSelector", "tolerations") if key in group}
        },
    )
    pod = member(job, "placeholder")
    pod["metadata"] |= {"name": name, "annotations": {f"{GROUP}/task-group-name": group["name"]}}
    pod["spec"] |= {"terminationGracePeriodSeconds": 0, "activeDeadlineSeconds": PLACEHOLDER_SECONDS}
    pod["spec"]["containers"][0]["resources"] = {"requests": group["minResource"]}
    return pod


def _task_group(job: Job, role: str, count: int) -> Object:
    # YuniKorn copies these labels to its placeholders, so one selector finds its and ours alike.
    group = {"name": role, "minMember": count, "minResource": requests()}
    return {**group, "labels": labels(job.name, "placeholder"), **job.placement.get(role, {})}


def _gang_keeper(job: Job) -> str:
    return YUNIKORN if job.scheduler == "yunikorn" else GROUP


def _cluster_wide_id(job: Job) -> str:
    return f"{job.namespace}-{job.name}"[:54] + "-" + _digest(f"{job.namespace}/{job.name}")


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
