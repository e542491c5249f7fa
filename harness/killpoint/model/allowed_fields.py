"""The fields whose values a history keeps: what checks read, and what reports show.

A table follows the shape of an object. A list counts as its items, and `*` stands for any other key. Each
leaf says what the value has to look like, since nothing validates the fields of a custom object.
"""

import re
from collections.abc import Callable
from typing import Any

from killpoint.base.words import is_plain
from killpoint.kube.objects import Object

Test = Callable[[str], object]
Table = dict[str, "Table | Test"]

_ANY: Test = bool
_NAME: Test = re.compile(r"([a-z\d.-]{1,253}/)?[\w.{}-]{1,253}", re.ASCII).fullmatch
_COUNT: Test = re.compile(r"-?\d{1,5}").fullmatch
_AMOUNT: Test = re.compile(r"[\d.]{1,20}([eE][-+]?\d{1,3}|[numkMGTPE]|[KMGTPE]i)?").fullmatch


def _word(value: str) -> bool:
    return (
        bool(re.fullmatch(r"[A-Za-z]+([ _./-][A-Za-z]+){0,3}", value))
        and len(value) <= 48
        and is_plain(value)
    )


def _each(leaf: Table | Test, keys: str) -> Table:
    return dict.fromkeys(keys.split(), leaf)


_LABELS: Table = {"*": _NAME}
_AMOUNTS: Table = {"*": _AMOUNT}
_NAMED: Table = {"name": _NAME}
_REFERENCE = _each(_NAME, "apiVersion apiGroup kind name namespace uid")
_REQUIREMENTS = _each(_NAME, "key operator values")
_SELECTOR: Table = {"matchLabels": _LABELS, "matchExpressions": _REQUIREMENTS}
_RESOURCES = _each(_AMOUNTS, "requests limits")
_TOLERATIONS = _each(_NAME, "key operator value effect") | {"tolerationSeconds": _COUNT}
_NODE_TERM = _each(_REQUIREMENTS, "matchExpressions matchFields")
_POD_TERM: Table = {"labelSelector": _SELECTOR, "topologyKey": _NAME}
_AFFINITY_TERM: Table = _POD_TERM | _each(_NODE_TERM, "nodeSelectorTerms preference")
_AFFINITY_TERM |= {"podAffinityTerm": _POD_TERM, "weight": _COUNT}

# Those that schedulers read. The key's end is enough, so that a fork's prefix counts too.
ANNOTATIONS: Table = (
    _each(_NAME, "task-group-name group-name queue-name task-spec")
    | _each(_word, "placeholder")
    | _each(_COUNT, "pod-group-total-count")
)
TASK_GROUPS: Table = {"name": _NAME, "minMember": _COUNT, "minResource": _AMOUNTS}
TASK_GROUPS |= {"nodeSelector": _LABELS, "tolerations": _TOLERATIONS}

METADATA: Table = _each(_NAME, "name generateName namespace finalizers") | {"labels": _LABELS}
METADATA |= {"ownerReferences": _REFERENCE}
_OWN_METADATA: Table = METADATA | {"ownerReferences": _each(_ANY, "apiVersion kind name uid")}
_OWN_METADATA |= _each(_ANY, "name generateName namespace finalizers uid resourceVersion generation")
_OWN_METADATA |= {"deletionGracePeriodSeconds": _COUNT}

_CONTAINER: Table = {
    **_each(_NAMED, "volumeMounts volumeDevices"),
    **_each(_word, "restartPolicy imagePullPolicy"),
    "name": _NAME,
    "resources": _RESOURCES,
    "env": {"name": _NAME, "valueFrom": {"*": _each(_NAME, "name key")}},
    "envFrom": {"*": _NAMED},
    "ports": {"name": _NAME, "containerPort": _COUNT, "protocol": _word},
}
POD_SPEC: Table = {
    **_each(_CONTAINER, "containers initContainers ephemeralContainers"),
    **_each(_NAME, "nodeName schedulerName priorityClassName serviceAccountName serviceAccount"),
    **_each(_NAMED, "schedulingGates imagePullSecrets"),
    **_each(_COUNT, "terminationGracePeriodSeconds activeDeadlineSeconds"),
    **_each(_word, "restartPolicy preemptionPolicy dnsPolicy"),
    "priority": _AMOUNT,
    "nodeSelector": _LABELS,
    "tolerations": _TOLERATIONS,
    "affinity": {"*": {"*": _AFFINITY_TERM}},
    "resources": _RESOURCES,
    "overhead": _AMOUNTS,
    "volumes": {
        "name": _NAME,
        **_each(_each(_NAME, "name secretName claimName"), "configMap secret persistentVolumeClaim"),
    },
}

# Wherever they stand, as a number of at most five digits.
COUNTS: Table = _each(
    _COUNT,
    "replicas minReplicas maxReplicas readyReplicas availableReplicas updatedReplicas parallelism "
    "completions backoffLimit ttlSecondsAfterFinished minMember minAvailable observedGeneration",
)
_STATE = re.compile(r"(phase|state|status|summary)$", re.IGNORECASE)
_CONDITIONS = _each(_word, "type status reason")
_STATUS: Table = {"conditions": _CONDITIONS} | _each(_COUNT, "active ready running succeeded failed")
_CONTAINER_STATUS: Table = {"name": _NAME, "restartCount": _COUNT}
_CONTAINER_STATUS |= _each({"*": {"reason": _word, "exitCode": _COUNT}}, "state lastState")
_POD_STATUS = _each(_CONTAINER_STATUS, "containerStatuses initContainerStatuses")
_POD_STATUS |= _each(_word, "reason qosClass")
_ASSIGNMENT: Table = {"name": _NAME, "count": _COUNT, "flavors": _LABELS, "resourceUsage": _AMOUNTS}
_BINDING: Table = {"roleRef": _REFERENCE, "subjects": _REFERENCE}

_BY_KIND: dict[str, Table] = {
    "/Pod": {"spec": POD_SPEC, "status": _POD_STATUS},
    "/Secret": {"type": re.compile(r"Opaque|(kubernetes\.io|helm\.sh)/[\w.-]+").fullmatch},
    "/Service": {
        "spec": {
            "selector": _LABELS,
            "type": _word,
            "ports": _each(_NAME, "name protocol port targetPort"),
        }
    },
    "/PersistentVolumeClaim": {
        "spec": _each(_NAME, "accessModes storageClassName volumeName") | {"resources": _RESOURCES}
    },
    "/Namespace": {"spec": {"finalizers": _NAME}},
    "/Node": {"spec": {"taints": _TOLERATIONS}},
    "/ResourceQuota": {"spec": {"hard": _AMOUNTS}, "status": _each(_AMOUNTS, "hard used")},
    "apps/StatefulSet": {"spec": {"serviceName": _NAME}},
    "rbac.authorization.k8s.io/RoleBinding": _BINDING,
    "rbac.authorization.k8s.io/ClusterRoleBinding": _BINDING,
    "kueue.x-k8s.io/Workload": {
        "spec": _each(_NAME, "queueName priorityClassName")
        | {"priority": _AMOUNT, "podSets": _each(_NAME, "name count minCount")},
        "status": {"admission": {"clusterQueue": _NAME, "podSetAssignments": _ASSIGNMENT}},
    },
    "kueue.x-k8s.io/LocalQueue": {"spec": {"clusterQueue": _NAME}},
    "kueue.x-k8s.io/ResourceFlavor": {
        "spec": _each(_TOLERATIONS, "tolerations nodeTaints") | {"nodeLabels": _LABELS}
    },
    "scheduling.volcano.sh/PodGroup": {
        "spec": _each(_NAME, "queue priorityClassName") | _each(_AMOUNTS, "minResources minTaskMember")
    },
    "batch.volcano.sh/Job": {"spec": _each(_NAME, "queue schedulerName") | {"tasks": _NAMED}},
}
_SPEC: Table = {"selector": _SELECTOR, "schedulingGates": _NAMED}


def _states(status: Any, depth: int = 2) -> Table:
    """The fields that `outcomes` reads, such as `phase` and `applicationState.state`."""
    return {
        key: _states(value, depth - 1) if isinstance(value, dict) else _word
        for key, value in (status.items() if isinstance(status, dict) and depth else ())
        if _STATE.search(str(key))
    }


def of_part(kind: str, key: str, part: Any) -> Table | Test | None:
    """For one top-level field of an object. `kind` is as `objects.group_kind` gives it."""
    own = _BY_KIND.get(kind, {}).get(key)
    more = own if isinstance(own, dict) else {}
    match key:
        case "apiVersion" | "kind":
            return _ANY
        case "metadata":
            return _OWN_METADATA
        case "spec":
            return _SPEC | more
        case "status":
            return _states(part) | _STATUS | more
    return own


def by_shape(value: Object) -> Table:
    """A pod's spec and a pod's template are known wherever they stand."""
    if isinstance(value.get("containers"), list):
        return POD_SPEC
    spec = value.get("spec")
    if isinstance(spec, dict) and isinstance(spec.get("containers"), list):
        return {"metadata": METADATA} | _each(re.compile("v1|Pod").fullmatch, "apiVersion kind")
    return {}
