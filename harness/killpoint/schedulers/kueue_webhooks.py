"""Points the API server at a Kueue that runs on loopback, in place of its in-cluster Service."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from killpoint.base.errors import UsageError
from killpoint.kube.api import Object
from killpoint.kube.credentials import write_private

NAMESPACE = "kueue-system"
GROUP = "kueue.x-k8s.io"
VERSION = "v1beta2"

_CONVERTED = ("workloads", "localqueues", "clusterqueues", "cohorts", "multikueueclusters")


class _Hook(NamedTuple):
    group: str
    version: str
    kind: str


_OWN = [_Hook(GROUP, VERSION, kind) for kind in ("clusterqueue", "resourceflavor", "workload")]
_FRAMEWORKS = {
    "pod": _Hook("", "v1", "pod"),
    "deployment": _Hook("apps", "v1", "deployment"),
    "statefulset": _Hook("apps", "v1", "statefulset"),
    "batch/job": _Hook("batch", "v1", "job"),
}


def _hook_of(framework: str) -> _Hook:
    group, _, kind = framework.partition("/")
    if framework in _FRAMEWORKS or group in ("ray.io", "kubeflow.org"):
        return _FRAMEWORKS.get(framework, _Hook(group, "v2beta1" if kind == "mpijob" else "v1", kind))
    raise UsageError(
        f"the local cluster has no webhook for Kueue's integration {framework!r}. Use --cluster kind."
    )


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


class Webhooks:
    """Kueue replaces certificates unless its CA's has the name kueue-ca and an RSA key in PKCS #1.

    trustme gives a CA no host name. Go accepts a server's own certificate as a root, so one serves as both.
    """

    def __init__(self, cluster_folder: Path) -> None:
        from killpoint.kube.certs import Authority  # slow to import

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
        return {"url": f"https://127.0.0.1:{port}/{path}", "caBundle": _encoded(self._files["ca.crt"])}

    def with_conversion(self, crd: Object, port: int) -> Object:
        if crd["spec"]["names"]["plural"] not in _CONVERTED:
            return crd
        webhook = {"clientConfig": self._client(port, "convert"), "conversionReviewVersions": ["v1"]}
        return {**crd, "spec": {**crd["spec"], "conversion": {"strategy": "Webhook", "webhook": webhook}}}

    def configurations(self, port: int, frameworks: Sequence[str]) -> list[Object]:
        """For Kueue's own kinds and those that it is set to manage. It has no business with any other."""
        hooks = [*_OWN, *map(_hook_of, frameworks)]
        if any(hook.group == "apps" for hook in hooks) and "pod" not in frameworks:
            hooks.append(_hook_of("pod"))  # Kueue turns it on for these
        validated = [*hooks, _Hook(GROUP, VERSION, "cohort")]
        return [
            self._configuration("Mutating", "mutate", hooks, port),
            self._configuration("Validating", "validate", validated, port),
        ]

    def _configuration(self, adjective: str, verb: str, hooks: Sequence[_Hook], port: int) -> Object:
        def rule(hook: _Hook) -> Object:
            status = ["workloads/status"] if (verb, hook.kind) == ("validate", "workload") else []
            operations = ["CREATE", "UPDATE"] if verb == "validate" or hook.group == "apps" else ["CREATE"]
            where = {"apiGroups": [hook.group], "apiVersions": [hook.version]}
            return where | {"operations": operations, "resources": [f"{hook.kind}s", *status]}

        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{adjective}WebhookConfiguration",
            "metadata": {"name": f"kueue-{adjective.lower()}-webhook-configuration"},
            "webhooks": [
                {
                    "name": f"{verb[0]}{hook.kind}.kb.io",
                    "clientConfig": self._client(port, "-".join([verb, *hook]).replace(".", "-")),
                    "rules": [rule(hook)],
                    "failurePolicy": "Fail",
                    "sideEffects": "None",
                    "admissionReviewVersions": ["v1"],
                }
                for hook in hooks
            ],
        }
