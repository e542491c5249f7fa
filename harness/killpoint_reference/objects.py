"""Our labels, and questions about objects. Objects are plain dicts."""

from collections.abc import Iterable
from typing import Any

Object = dict[str, Any]

GROUP = "reference.killpoint.dev"
APP_ID = f"{GROUP}/app-id"
ROLE = f"{GROUP}/role"
MADE_FOR = f"{GROUP}/made-for"  # says whose an object is, where it can have no owner


def label(obj: Object, key: str) -> str:
    return str(obj["metadata"].get("labels", {}).get(key, ""))


def annotation(obj: Object, key: str) -> str:
    return str(obj["metadata"].get("annotations", {}).get(key, ""))


def phase(obj: Object) -> str:
    return str(obj.get("status", {}).get("phase", ""))


def ended(obj: Object) -> bool:
    return phase(obj) in ("Succeeded", "Failed")


def deleting(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def essence(obj: Object) -> object:
    """What a decision can depend on. Of a pod that leaves out its placing and its containers' reports."""
    meta = obj["metadata"]
    if obj["kind"] != "Pod":
        return meta["resourceVersion"]
    return phase(obj), deleting(obj), owners(obj), meta.get("labels"), meta.get("annotations")


def with_role(pods: Iterable[Object], *roles: str) -> list[Object]:
    return [pod for pod in pods if label(pod, ROLE) in roles]


def owners(obj: Object) -> list[str]:
    return [reference["uid"] for reference in obj["metadata"].get("ownerReferences", [])]


def same_origin(found: Object, manifest: Object) -> bool:
    """Whether `found` came from this manifest, and is not somebody else's object of the same name."""
    return owners(found) == owners(manifest) and annotation(found, MADE_FOR) == annotation(manifest, MADE_FOR)


def owned_by(owner: Object, manifest: Object) -> Object:
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    return {**manifest, "metadata": {**manifest["metadata"], "ownerReferences": [reference]}}
