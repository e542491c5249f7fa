"""Where the cluster is and how to sign in, from the file that KUBECONFIG names."""

import base64
import json
import os
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from killpoint_reference.errors import UsageError
from killpoint_reference.objects import Object


class Config(NamedTuple):
    server: SplitResult
    tls: ssl.SSLContext
    token: str | None
    namespace: str


def load() -> Config:
    # No fallback to ~/.kube/config: a program with deliberate defects must not find a cluster by itself.
    if not (name := os.environ.get("KUBECONFIG")):
        raise UsageError("KUBECONFIG is not set: point it at the kubeconfig file of the cluster to use")
    try:
        return _read(Path(name))
    except KeyError as error:
        raise UsageError(f"cannot use the kubeconfig {name}: it has no {error}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot use the kubeconfig {name}: {' '.join(str(error).split())}") from error


def _parse(text: bytes) -> object:
    try:
        return json.loads(text)
    except ValueError:
        import yaml  # a fifth of the time that a start takes

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _read(path: Path) -> Config:
    document = _parse(path.read_bytes())
    if not isinstance(document, dict):
        raise ValueError("it is not a YAML mapping")

    def entry(section: str, name: str) -> Object:
        entries: dict[str, Object] = {item["name"]: item[section] for item in document[f"{section}s"]}
        return entries[name]

    context = entry("context", document["current-context"])
    cluster, user = entry("cluster", context["cluster"]), entry("user", context["user"])
    server = urlsplit(cluster["server"])
    if server.scheme != "https" or not server.hostname or server.port == 0:
        raise ValueError(f"its server {cluster['server']!r} is not an https:// address")
    if "exec" in user or "auth-provider" in user:
        raise ValueError("credential plugins are not supported: use a token or a client certificate")
    token = (
        (path.parent / user["tokenFile"]).read_text().strip() if "tokenFile" in user else user.get("token")
    )
    tls = _tls(cluster, user, path.parent)
    if server.hostname == "127.0.0.1":  # each watch is a handshake, and some systems prefer a slow curve
        tls.set_ecdh_curve("prime256v1")
    return Config(server, tls, token, context.get("namespace") or "default")


def _tls(cluster: Object, user: Object, folder: Path) -> ssl.SSLContext:
    def pem(section: Object, key: str) -> str | None:
        if data := section.get(f"{key}-data"):
            return base64.b64decode(data).decode()
        return (folder / section[key]).read_text() if section.get(key) else None

    tls = ssl.create_default_context(cadata=pem(cluster, "certificate-authority"))
    if certificate := pem(user, "client-certificate"):
        import tempfile  # slow to import, and ssl reads keys only from files

        with tempfile.NamedTemporaryFile("w") as file:
            print(certificate, pem(user, "client-key") or "", sep="\n", file=file, flush=True)
            tls.load_cert_chain(file.name)
    return tls
