"""The fields that changed from one version of an object to the next."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from killpoint.checks import flavor_persistence
from killpoint.checks.base import Violation
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History
from killpoint.report import text

_MOST = 12
_LONGEST = 160
# Kubernetes' own bookkeeping, and what the timeline and the graph show already.
_QUIET = (
    *("resourceVersion", "generation", "managedFields", "uid", "creationTimestamp"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Change:
    at: float
    object: str
    field: str
    before: str | None  # None where the field is absent
    after: str | None
    blamed: bool
    note: str = ""


def _comparable(obj: Object) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _QUIET}
    metadata["annotations"] = {k: v for k, v in objects.annotations(obj).items() if k != _LAST_APPLIED}
    metadata["ownerReferences"] = [f"{o['kind']} {o['name']}" for o in objects.owners(obj)] or None
    spec = obj.get("spec")
    if objects.is_pod(obj):  # every pod gets a node
        spec = {key: value for key, value in (spec or {}).items() if key != "nodeName"}
    return obj | {"metadata": metadata, "spec": spec, "status": None}


def _opened(obj: Object) -> Object:
    """A pod template in a ConfigMap is compared field by field, not as one long text."""
    if obj["kind"] != "ConfigMap":
        return obj
    data = obj.get("data") or {}
    templates = {key: objects.pod_template({**obj, "data": {key: value}}) for key, value in data.items()}
    return obj | {"data": {key: templates[key] or value for key, value in data.items()}}


def _differences(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from _differences(f"{path}.{key}" if path else str(key), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif isinstance(old, list) and isinstance(new, list):
        yield path, [x for x in old if x not in new] or None, [x for x in new if x not in old] or None
    else:
        yield path, old, new


def _shown(*values: Any) -> list[str | None]:
    """Long values are cut so that the place where they differ stays."""
    flat = [value[0] if isinstance(value, list) and len(value) == 1 else value for value in values]
    texts = [v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in flat]
    characters = zip(texts[0] or "", texts[1] or "", strict=False)
    alike = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], characters))
    start = max(alike - 20, 0) if alike > _LONGEST // 2 else 0
    return [t and text.clip("…" + t[start:] if start else t, _LONGEST) for t in texts]


def _between_versions(history: History, blamed: set[tuple[str, str]]) -> Iterator[Change]:
    ours = history.lives()
    # By name, so that an object that is deleted and made again is compared with its forerunner.
    lines = text.grouped(
        (version for version in history.versions if objects.uid(version.object) in ours),
        lambda v: (v.object["kind"], objects.name(v.object), objects.namespace(v.object)),
    )
    for key in sorted(lines, key=lambda key: key[:2] not in blamed):
        for old, new in itertools.pairwise(lines[key]):
            pair = [_comparable(old.object), _comparable(new.object)]
            if pair[0] == pair[1]:
                continue
            note = "" if objects.uid(old.object) == objects.uid(new.object) else "made again"
            for path, *values in _differences("", *map(_opened, pair)):
                before, after = _shown(*values)
                yield Change(new.at, objects.label(new.object), path, before, after, key[:2] in blamed, note)


def _against_flavor(history: History, violations: Sequence[Violation]) -> Iterator[Change]:
    """An object that never had the flavor has no version to differ from, so the flavor stands in."""
    dropped = {(v.kind, v.name) for v in violations if v.cause == "flavor-dropped"}
    for name, flavor in flavor_persistence.admitted_flavors(history).items() if dropped else ():
        for first, *_ in history.lives().values():
            obj = first.object
            if (obj["kind"], objects.name(obj)) not in dropped or not (pod := objects.pod_template(obj)):
                continue
            labels, tolerations = flavor_persistence.lacks(pod["spec"], flavor)
            selector = pod["spec"].get("nodeSelector") or {}
            lacking = [
                *((f"spec.nodeSelector.{key}", value, selector.get(key)) for key, value in labels.items()),
                *(("spec.tolerations", wanted, None) for wanted in tolerations),
            ]
            for path, *values in lacking:
                before, after = _shown(*values)
                note = f"as created, against flavor {name}"
                yield Change(first.at, objects.label(obj), path, before, after, True, note)


def find(history: History, violations: Sequence[Violation]) -> tuple[list[Change], bool]:
    """Those of the violations' objects first, and whether there are more."""
    blamed = {(violation.kind, violation.name) for violation in violations}
    every = itertools.chain(_against_flavor(history, violations), _between_versions(history, blamed))
    found = list(itertools.islice(every, _MOST + 1))
    return sorted(found[:_MOST], key=lambda change: (not change.blamed, change.at)), len(found) > _MOST
