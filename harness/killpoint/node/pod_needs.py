"""The ConfigMaps and Secrets that a kubelet needs before it starts a container."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from killpoint.kube.api import AsyncApi, Object

KINDS = {"configMap": "ConfigMap", "secret": "Secret"}


class Need(NamedTuple):
    kind: str
    name: str
    keys: tuple[str, ...] = ()


def sources(volume: Object) -> list[Object]:
    """What a volume's files come from: the parts of a projected one, or else the volume itself."""
    return (volume["projected"].get("sources") or []) if "projected" in volume else [volume]


def is_from_admission(volume: Object) -> bool:
    """The service account's, whose ConfigMap is in every namespace and never changes."""
    return str(volume["name"]).startswith("kube-api-access-")


def of_volumes(pod: Object) -> Iterator[Need]:
    spec = pod["spec"]
    containers = [*spec.get("initContainers", ()), *spec["containers"]]
    mounted = {mount["name"] for container in containers for mount in container.get("volumeMounts", ())}
    for volume in spec.get("volumes", ()):
        # A kubelet sets up no volume that nothing mounts.
        if volume["name"] in mounted and not is_from_admission(volume):
            for source in sources(volume):
                for field, kind in KINDS.items():
                    if field in source and not (reference := source[field]).get("optional"):
                        keys = tuple(item["key"] for item in reference.get("items") or ())
                        yield Need(kind, reference.get("secretName") or reference.get("name", ""), keys)


def of_environment(container: Object) -> Iterator[Need]:
    for field, kind in KINDS.items():
        whole = [each.get(f"{field}Ref") for each in container.get("envFrom", ())]
        single = [each.get("valueFrom", {}).get(f"{field}KeyRef") for each in container.get("env", ())]
        for reference in filter(None, [*whole, *single]):
            if not reference.get("optional"):
                yield Need(kind, reference.get("name", ""), (reference["key"],) if "key" in reference else ())


async def find(api: AsyncApi, namespace: str, kind: str, name: str) -> Object | None:
    metadata = {"namespace": namespace, "name": name}
    return await api.find({"apiVersion": "v1", "kind": kind, "metadata": metadata}) if name else None


async def lacking(api: AsyncApi, namespace: str, needs: Iterable[Need]) -> str:
    """What is wrong with the first that is not met. Empty if all are."""
    for need in dict.fromkeys(needs):
        if (found := await find(api, namespace, need.kind, need.name)) is None:
            return f'{need.kind.lower()} "{need.name}" not found'
        for key in need.keys:
            if key not in found.get("data", {}) and key not in found.get("binaryData", {}):
                return f"couldn't find key {key} in {need.kind} {namespace}/{need.name}"
    return ""
