"""Points the API server at a Kueue that runs on loopback, in place of its in-cluster Service."""

import base64
from pathlib import Path

from killpoint.api import Object
from killpoint.certs import Authority
from killpoint.clusters.credentials import write_private

NAMESPACE = "kueue-system"
GROUP = "kueue.x-k8s.io"
VERSION = "v1beta2"

_CONVERTED = ("workloads", "localqueues", "clusterqueues", "cohorts", "multikueueclusters")
# Kueue's own kinds only: with no job integration it has no business with pods or StatefulSets.
_MUTATED = {
    "clusterqueue": ["clusterqueues"],
    "resourceflavor": ["resourceflavors"],
    "workload": ["workloads"],
}
_VALIDATED = {**_MUTATED, "cohort": ["cohorts"], "workload": ["workloads", "workloads/status"]}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


class Webhooks:
    """Kueue renews certificates that are not as it would make them: RSA, these names, months to live."""

    def __init__(self, cluster_folder: Path) -> None:
        authority = Authority("kueue-ca", use_rsa=True)
        certificate, key = authority.issue(f"kueue-webhook-service.{NAMESPACE}.svc", "127.0.0.1")
        self._files = {"ca.crt": authority.pem, "ca.key": authority.key_pem}
        self._files |= {"tls.crt": certificate, "tls.key": key}
        self.folder = cluster_folder / "kueue-certs"
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for name in ("tls.crt", "tls.key"):
            write_private(self.folder / name, self._files[name])

    def secret(self) -> Object:
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "kueue-webhook-server-cert", "namespace": NAMESPACE},
            "data": {name: _encoded(content) for name, content in self._files.items()},
        }

    def _client(self, port: int, path: str) -> Object:
        return {"url": f"https://127.0.0.1:{port}/{path}", "caBundle": _encoded(self._files["ca.crt"])}

    def with_conversion(self, crd: Object, port: int) -> Object:
        if crd["spec"]["names"]["plural"] not in _CONVERTED:
            return crd
        webhook = {"clientConfig": self._client(port, "convert"), "conversionReviewVersions": ["v1"]}
        return {**crd, "spec": {**crd["spec"], "conversion": {"strategy": "Webhook", "webhook": webhook}}}

    def configurations(self, port: int) -> list[Object]:
        return [
            self._configuration("Mutating", "mutate", ["CREATE"], _MUTATED, port),
            self._configuration("Validating", "validate", ["CREATE", "UPDATE"], _VALIDATED, port),
        ]

    def _configuration(
        self, adjective: str, verb: str, operations: list[str], kinds: dict[str, list[str]], port: int
    ) -> Object:
        rule = {"apiGroups": [GROUP], "apiVersions": [VERSION], "operations": operations}
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{adjective}WebhookConfiguration",
            "metadata": {"name": f"kueue-{adjective.lower()}-webhook-configuration"},
            "webhooks": [
                {
                    "name": f"{verb[0]}{kind}.kb.io",
                    "clientConfig": self._client(port, f"{verb}-{GROUP.replace('.', '-')}-{VERSION}-{kind}"),
                    "rules": [{**rule, "resources": resources}],
                    "failurePolicy": "Fail",
                    "sideEffects": "None",
                    "admissionReviewVersions": ["v1"],
                }
                for kind, resources in kinds.items()
            ],
        }
