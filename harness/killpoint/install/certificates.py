"""Issues the certificates that an installation expects from cert-manager, and injects their authority."""

import asyncio
import base64
import contextlib
import re
from collections.abc import Sequence

from killpoint.base import loop
from killpoint.base.errors import ApiError
from killpoint.clusters.base import Cluster
from killpoint.kube import certs, objects
from killpoint.kube.api import CRDS, AsyncApi, Object, Resource
from killpoint.kube.informer import Informer

_GROUP = "cert-manager.io"
_NAME = re.compile(r"(\*\.)?((?!..--)[a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.|$))+|[\da-f:]{3,39}")
_SCOPES = {"Certificate": "Namespaced", "Issuer": "Namespaced", "ClusterIssuer": "Cluster"}
_ADMISSION = "admissionregistration.k8s.io/v1"
_WATCHED = (
    Resource(f"{_GROUP}/v1", "Certificate", "certificates", True),
    Resource(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False),
    Resource(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False),
    CRDS,
)


def are_expected(installed: Sequence[Object]) -> bool:
    return any(obj["apiVersion"].startswith(f"{_GROUP}/") for obj in installed)


def are_issued(cluster: Cluster, installed: Sequence[Object]) -> bool:
    """Whether the real cert-manager runs. Unlike ours, its definitions have a schema."""
    if not cluster.has_pod_logs:
        return False
    ours = definitions()[0]
    found = filter(None, [*installed, loop.run(cluster.api.aio.find(ours))])
    return any(
        "properties" in version["schema"]["openAPIV3Schema"]
        for obj in found
        if (obj["kind"], obj["metadata"].get("name")) == (ours["kind"], objects.name(ours))
        for version in obj["spec"]["versions"]
    )


def definitions() -> list[Object]:
    """With no schema, so that they take whatever the real ones do."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.{_GROUP}"},
            "spec": {"group": _GROUP, "scope": scope, "versions": [version]}
            | {"names": {"kind": kind, "plural": f"{kind.lower()}s"}},
        }
        for kind, scope in _SCOPES.items()
    ]


def _encoded(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


class Issuer:
    """One authority signs them all, whichever issuer they name. Lives on the loop."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api
        self._authority = certs.Authority()
        self._changed: asyncio.Queue[Object] = asyncio.Queue()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for resource in _WATCHED:
                group.create_task(Informer(self._api, resource, self._on_change).run())
            while True:
                obj = await self._changed.get()
                with contextlib.suppress(ApiError):  # after a conflict, the watch brings the newer version
                    await (self._issue(obj) if obj["kind"] == "Certificate" else self._inject(obj))

    def _on_change(self, obj: Object, deleted: bool) -> None:
        if not deleted:
            self._changed.put_nowait(obj)

    async def _issue(self, wanted: Object) -> None:
        spec = wanted.get("spec") or {}
        if objects.holds(wanted, "Ready") or not spec.get("secretName"):
            return
        asked = [*(spec.get("dnsNames") or ()), *(spec.get("ipAddresses") or ())]
        # kubebuilder's scaffold leaves SERVICE_NAME in a certificate that nothing uses.
        names = [name for name in asked if _NAME.fullmatch(str(name))] or ["localhost"]
        is_rsa = (spec.get("privateKey") or {}).get("algorithm", "RSA") == "RSA"
        certificate, key = await asyncio.to_thread(self._authority.issue, *names, rsa=is_rsa)
        files = {"ca.crt": self._authority.pem, "tls.crt": certificate, "tls.key": key}
        metadata = {"namespace": objects.namespace(wanted), "name": spec["secretName"]}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        await self._api.apply(secret | {"data": {name: _encoded(pem) for name, pem in files.items()}})
        await self._api.patch(wanted, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})

    async def _inject(self, obj: Object) -> None:
        if not any(key.startswith(f"{_GROUP}/inject-ca-from") for key in objects.annotations(obj)):
            return
        conversion = obj.get("spec", {}).get("conversion", {}).get("webhook")
        configs = [hook["clientConfig"] for hook in obj.get("webhooks", [conversion] if conversion else [])]
        if any(config.get("caBundle") != _encoded(self._authority.pem) for config in configs):
            for config in configs:
                config["caBundle"] = _encoded(self._authority.pem)
            await self._api.request("PUT", await self._api.path(obj), obj)
