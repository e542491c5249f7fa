"""The Node objects of the local cluster."""

from killpoint.kube import addresses
from killpoint.kube.api import Object
from killpoint.node import flavors, pod_status

HOSTNAME = "kubernetes.io/hostname"

CAPACITY = {"cpu": "512", "memory": "2Ti", "ephemeral-storage": "100Ti", "pods": "5000"}
_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}


def manifest(
    name: str, number: int, labels: dict[str, str], resources: dict[str, str] | None = None
) -> Object:
    """One with a flavor's label has its taint too."""
    flavor, capacity = labels.get(flavors.LABEL), CAPACITY | (resources or {})
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": pod_status.now()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": _LABELS | labels | {HOSTNAME: name}},
        "spec": {"taints": [flavors.taint(flavor)] if flavor else []},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": addresses.nth(addresses.NODES, number)}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": addresses.KUBELET_PORT}},
        },
    }


def initial() -> list[Object]:
    labels: dict[str, dict[str, str]] = {"node-1": {}, "node-2": {}}
    labels |= {f"node-{name}": flavors.labels(name) for name in flavors.FLAVORS}
    return [manifest(name, number, own) for number, (name, own) in enumerate(labels.items())]
