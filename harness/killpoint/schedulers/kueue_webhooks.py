"""Points the API server at a Kueue that runs on loopback, in place of its in-cluster Service."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

from killpoint.kube import objects
from killpoint.kube.api import Object
from killpoint.kube.credentials import write_private

NAMESPACE = "kueue-system"
GROUP = "kueue.x-k8s.io"
VERSION = "v1beta2"

_CONVERTED = ("workloads", "localqueues", "clusterqueues", "cohorts", "multikueueclusters")
_MANAGED_AS_PODS = {"deployment", "statefulset", "leaderworkerset"}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


class Webhooks:
    """Kueue replaces certificates unless its CA's has the name kueue-ca and an RSA key in PKCS #1.

    trustme gives a CA no host name. Go accepts a server's own certificate as a root, so one serves as both.
    """

    def __init__(self, cluster_folder: Path, manifests: Sequence[Object]) -> None:
        from killpoint.kube.certs import Authority  # slow to import

        self._manifests = manifests
        names = ("kueue-ca", f"kueue-webhook-service.{NAMESPACE}.svc", "127.0.0.1")
        certificate, key = Authority().issue(*names, rsa=True)
        self._files = {"ca.crt": certificate, "ca.key": key, "tls.crt": certificate, "tls.key": key}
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
        return {"url": f"https://127.0.0.1:{port}{path}", "caBundle": _encoded(self._files["ca.crt"])}

    def crds(self, port: int) -> list[Object]:
        webhook = {"clientConfig": self._client(port, "/convert"), "conversionReviewVersions": ["v1"]}
        conversion = {"conversion": {"strategy": "Webhook", "webhook": webhook}}
        return [
            crd | {"spec": crd["spec"] | conversion} if crd["spec"]["names"]["plural"] in _CONVERTED else crd
            for crd in self._manifests
            if crd["kind"] == "CustomResourceDefinition"
        ]

    def configurations(self, port: int, frameworks: Sequence[str]) -> list[Object]:
        """For Kueue's own kinds and those that it is set to manage. It has no business with any other."""
        kinds = {framework.rpartition("/")[2] for framework in frameworks}
        if kinds & _MANAGED_AS_PODS:
            kinds.add("pod")

        def served(shipped: Object) -> Iterator[Object]:
            for hook in shipped["webhooks"]:
                path = hook["clientConfig"]["service"]["path"]  # as in /mutate-batch-v1-job
                if hook["rules"][0]["apiGroups"] == [GROUP] or path.rpartition("-")[2] in kinds:
                    yield hook | {"clientConfig": self._client(port, path)}

        return [
            each | {"metadata": {"name": f"kueue-{objects.name(each)}"}, "webhooks": list(served(each))}
            for each in self._manifests
            if "webhooks" in each
        ]
