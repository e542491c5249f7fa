"""The variables and the arguments that a pod gives a container."""

import base64
import math
import re
from collections.abc import Mapping

from killpoint.actors import pod_view
from killpoint.kube import objects
from killpoint.kube.api import AsyncApi, Object
from killpoint.model import withholding
from killpoint.node import nodes, pod_needs

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`$(NAME)` stays as it is if there is no such variable, and `$$` is one `$`."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def arguments(spec: Object, variables: Mapping[str, str]) -> list[str]:
    """All but the entrypoint, or the first word of the container's own command."""
    return [expand(word, variables) for word in [*spec.get("command", [])[1:], *spec.get("args", ())]]


async def data(api: AsyncApi, pod: Object, kind: str, name: str) -> dict[str, bytes] | None:
    """Of a ConfigMap or a Secret, if there is one."""
    if (found := await pod_needs.find(api, objects.namespace(pod), kind, name)) is None:
        return None
    withholding.learn_manifest(found)  # the container may print it
    encoded = found.get("data" if kind == "Secret" else "binaryData", {})
    plain = {} if kind == "Secret" else {key: text.encode() for key, text in found.get("data", {}).items()}
    return plain | {key: base64.b64decode(text) for key, text in encoded.items()}


def downward(pod: Object, container: Object, source: Object) -> str:
    """The value of a `fieldRef` or a `resourceFieldRef`."""
    if reference := source.get("resourceFieldRef"):
        return _amount(pod, container, reference)
    path, _, key = source["fieldRef"]["fieldPath"].removesuffix("']").partition("['")
    part, _, field = path.partition(".")
    value = pod[part].get(field, "")
    if field in ("labels", "annotations"):
        pairs = dict(value)
        return pairs.get(key, "") if key else "\n".join(f"{k}={_quoted(v)}" for k, v in sorted(pairs.items()))
    return ",".join(each["ip"] for each in value) if isinstance(value, list) else str(value)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _amount(pod: Object, own: Object, reference: Object) -> str:
    from kubernetes.utils import parse_quantity  # slow to import

    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    container = next((each for each in containers if each["name"] == reference.get("containerName")), own)
    bound, _, name = reference["resource"].partition(".")
    unset = nodes.CAPACITY.get(name, "0") if bound == "limits" else "0"
    amount = parse_quantity(container.get("resources", {}).get(bound, {}).get(name, unset))
    return str(math.ceil(amount / (parse_quantity(reference.get("divisor", "1")) or 1)))


async def _service_links(api: AsyncApi, pod: Object) -> dict[str, str]:
    found: dict[str, str] = {}
    if pod["spec"].get("enableServiceLinks", True):
        for service in (await api.request("GET", f"/api/v1/namespaces/{objects.namespace(pod)}/services"))[
            "items"
        ]:
            if (address := service["spec"].get("clusterIP", "None")) != "None":
                found |= pod_view.service_variables(objects.name(service), address, service["spec"]["ports"])
    return found | pod_view.API_VARIABLES


async def variables(api: AsyncApi, pod: Object, spec: Object, hostname: str) -> dict[str, str]:
    found = await _service_links(api, pod) | {"HOSTNAME": hostname}
    for source in spec.get("envFrom", ()):
        for field, kind in pod_needs.KINDS.items():
            if reference := source.get(f"{field}Ref"):
                values = await data(api, pod, kind, reference.get("name", "")) or {}
                found |= {source.get("prefix", "") + key: _text(value) for key, value in values.items()}
    for variable in spec.get("env", ()):
        name, source = variable["name"], variable.get("valueFrom", {})
        if not source:
            found[name] = expand(variable.get("value", ""), found)
        elif "fieldRef" in source or "resourceFieldRef" in source:
            found[name] = downward(pod, spec, source)
        for field, kind in pod_needs.KINDS.items():
            if reference := source.get(f"{field}KeyRef"):
                values = await data(api, pod, kind, reference.get("name", "")) or {}
                found |= {name: _text(values[reference["key"]])} if reference["key"] in values else {}
    return found


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")
