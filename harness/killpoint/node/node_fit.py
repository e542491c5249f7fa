"""Whether a node suits a pod, and what a new one would need. No I/O."""

from collections.abc import Iterator

from killpoint.kube import objects
from killpoint.kube.objects import Object

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ANY_VALUE = "any"


def _terms(spec: Object) -> list[Object]:
    """A node has to meet one of them. Each includes the selector, and the keys that pods are spread by."""
    affinity = spec.get("affinity", {})
    common = [{"key": k, "operator": "In", "values": [v]} for k, v in spec.get("nodeSelector", {}).items()]
    keys = [term["topologyKey"] for term in affinity.get("podAffinity", {}).get(_REQUIRED, ())]
    common += [{"key": key, "operator": "Exists"} for key in [*keys, *_spread_keys(spec)]]
    terms = affinity.get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms", [{}])
    return [term | {"matchExpressions": [*term.get("matchExpressions", ()), *common]} for term in terms]


def _spread_keys(spec: Object) -> list[str]:
    constraints = spec.get("topologySpreadConstraints", ())
    return [each["topologyKey"] for each in constraints if each["whenUnsatisfiable"] == "DoNotSchedule"]


def apart_by(spec: Object) -> list[str]:
    """The labels in which a pod's node has to differ from those of other pods."""
    terms = spec.get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, ())
    return [*(term["topologyKey"] for term in terms), *_spread_keys(spec)]


def extended_resources(spec: Object) -> list[str]:
    containers = [*spec.get("initContainers", ()), *spec["containers"]]
    names = {name for each in containers for name in each.get("resources", {}).get("requests", ())}
    return sorted(name for name in names if "/" in name or name.startswith("hugepages-"))


def is_choosy(spec: Object) -> bool:
    return _terms(spec) != [{"matchExpressions": []}] or bool(extended_resources(spec) or apart_by(spec))


def _meets(requirement: Object, labels: dict[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", ())
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if not (value and value.isdecimal() and values[0].isdecimal()):
        return False
    return int(value) > int(values[0]) if requirement["operator"] == "Gt" else int(value) < int(values[0])


def fits(spec: Object, node: Object) -> bool:
    """Leaving aside the pods that are on it."""
    labels, fields = objects.labels(node), {"metadata.name": objects.name(node)}
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["effect"] != "PreferNoSchedule"]
    return (
        all(name in node["status"].get("allocatable", {}) for name in extended_resources(spec))
        and all(any(objects.tolerates(own, taint) for own in spec.get("tolerations", ())) for taint in taints)
        and any(
            all(_meets(each, labels) for each in term["matchExpressions"])
            and all(_meets(each, fields) for each in term.get("matchFields", ()))
            for term in _terms(spec)
        )
    )


def label_sets(spec: Object) -> Iterator[dict[str, str]]:
    """For each of a pod's alternatives, the labels that meet it if any do."""
    for term in _terms(spec):
        labels: dict[str, str] = {}
        for key in dict.fromkeys(each["key"] for each in term["matchExpressions"]):
            own = [each for each in term["matchExpressions"] if each["key"] == key]
            named = [value for each in own for value in each.get("values", ())]
            near = [str(int(value) + step) for value in named if value.isdecimal() for step in (1, -1)]
            options = [{}, *({key: value} for value in (*named, *near, _ANY_VALUE))]
            labels |= next((option for option in options if all(_meets(r, option) for r in own)), {})
        yield labels
