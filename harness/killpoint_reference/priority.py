"""A job's temporary PriorityClass.

It must exist before the driver is created, and a namespaced object cannot own it. So a finalizer on
the root stands in for an owner: written before the class, removed after it.
"""

from killpoint_reference.api import Api, manifest
from killpoint_reference.objects import GROUP, MADE_FOR, Object, same_origin

FINALIZER = f"{GROUP}/priority-class"


def class_name(root: Object) -> str | None:
    meta = root["metadata"]
    return f"{meta['namespace']}.{meta['name']}" if "priority" in root["spec"] else None


def create(api: Api, root: Object) -> None:
    finalizers = root["metadata"].get("finalizers", [])
    if FINALIZER not in finalizers:
        root |= api.patch(root, {"metadata": {"finalizers": [*finalizers, FINALIZER]}})
    api.ensure(_manifest(root))


def finalize(api: Api, root: Object) -> None:
    finalizers = root["metadata"].get("finalizers", [])
    if FINALIZER not in finalizers:
        return
    if name := class_name(root):
        found = api.get("PriorityClass", name)
        if found and same_origin(found, _manifest(root)):
            api.delete(found)
    api.patch(root, {"metadata": {"finalizers": [other for other in finalizers if other != FINALIZER]}})


def _manifest(root: Object) -> Object:
    metadata = {"name": class_name(root), "annotations": {MADE_FOR: root["metadata"]["uid"]}}
    return manifest("PriorityClass", metadata, value=root["spec"]["priority"], preemptionPolicy="Never")
