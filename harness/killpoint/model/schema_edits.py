"""The edits of a custom object whose meaning its definition makes plain: suspending it, and resizing it."""

import re
from collections.abc import Iterator
from typing import Any

from killpoint.kube.objects import Object

Path = tuple[str | int, ...]
Edit = tuple[Path, Any, Any]  # a field, its new value, and its old one

_SUSPEND = ("suspend", "suspended", "paused")
_COUNT = re.compile(
    r"(?!min|max)\w*([rR]eplicas|[wW]orkers|[eE]xecutors|[iI]nstances)|parallelism|(clusterS|s)ize"
)


def _version(definition: Object, obj: Object) -> Object:
    name = obj["apiVersion"].rpartition("/")[2]
    versions: list[Object] = definition["spec"]["versions"]
    return next(each for each in versions if each["name"] == name)


def _fields(schema: Object, value: Any, path: Path) -> Iterator[tuple[Path, Object, Object]]:
    """Each field that the schema allows, with its schema and the mapping that it is or would be in."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields(schema.get("items", {}), item, (*path, index))
    elif isinstance(value, dict) and "containers" not in value:
        others = schema.get("additionalProperties")
        known = dict.fromkeys(value, others) if isinstance(others, dict) else schema.get("properties", {})
        for key, inner in known.items():
            yield (*path, key), inner, value
            is_optional = inner.get("type") == "object" and not inner.get("required") and len(path) == 1
            yield from _fields(inner, value.get(key, {} if is_optional else None), (*path, key))


def _spec_fields(definition: Object, obj: Object) -> Iterator[tuple[Path, Object, Object]]:
    schema = _version(definition, obj)["schema"]["openAPIV3Schema"].get("properties", {}).get("spec", {})
    return _fields(schema, obj.get("spec", {}), ("spec",))


def suspension(definition: Object, obj: Object) -> list[Edit]:
    """The outermost such field, which speaks for the whole job."""
    found: list[Edit] = [
        (path, True, False)
        for path, schema, parent in _spec_fields(definition, obj)
        if path[-1] in _SUSPEND and schema.get("type") == "boolean" and not parent.get(str(path[-1]))
    ]
    return sorted(found, key=lambda edit: len(edit[0]))[:1]


def growth(definition: Object, obj: Object) -> list[Edit]:
    """One more, for each count that the object has."""
    scale = (_version(definition, obj).get("subresources") or {}).get("scale") or {}
    found: list[Edit] = []
    for path, schema, parent in _spec_fields(definition, obj):
        is_count = _COUNT.fullmatch(key := str(path[-1])) or f".{dotted(path)}" == scale.get(
            "specReplicasPath"
        )
        if is_count and schema.get("type") == "integer" and isinstance(count := parent.get(key), int):
            most = parent.get(f"max{key[0].upper()}{key[1:]}", count + 1)
            found += [(path, count + 1, count)] if count < most else []
    return found


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def changed(value: Any, path: Path, new: Any) -> Any:
    """A copy with one field set."""
    if not path:
        return new
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        return [changed(item, rest, new) if index == key else item for index, item in enumerate(value)]
    return (value or {}) | {key: changed((value or {}).get(key), rest, new)}
