"""The local cluster's keys, token and kubeconfig, in files that only this user can read."""

import base64
import json
import os
import secrets
from pathlib import Path

from killpoint.kube import addresses, tls

_NAMES = ("127.0.0.1", "localhost", addresses.API, *addresses.API_NAMES)


def write_private(path: Path, content: bytes) -> Path:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)
    return path


def write_kubeconfig(path: Path, server: str, ca: bytes, token: str, namespace: str = "default") -> Path:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(ca).decode()}
    context = {"cluster": "killpoint", "user": "killpoint", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "killpoint", "cluster": cluster}],
        "users": [{"name": "killpoint", "user": {"token": token}}],
        "contexts": [{"name": "killpoint", "context": context}],
        "current-context": "killpoint",
    }
    return write_private(path, json.dumps(config, indent=2).encode())


def identity_in(folder: Path) -> tls.Identity:
    return tls.Identity(folder / "ca.crt", folder / "apiserver.crt", folder / "apiserver.key")


def new_identity(folder: Path) -> tls.Identity:
    from killpoint.kube import certs  # slow to import, and a kept cluster has its keys

    authority, identity = certs.Authority(), identity_in(folder)
    for path, pem in zip(identity, (authority.pem, *authority.issue(*_NAMES)), strict=True):
        write_private(path, pem)
    return identity


class Credentials:
    def __init__(self, folder: Path) -> None:
        from killpoint.kube import certs

        self._folder = folder
        self._token = secrets.token_hex(32)
        self.ca, self.certificate, self.key = new_identity(folder)
        self.signing_key = write_private(folder / "service-accounts.key", certs.signing_key())
        self.tokens = write_private(folder / "tokens.csv", f"{self._token},admin,0,system:masters\n".encode())
        self.tls = tls.local_client(self.ca)
        self.headers = {"Authorization": f"Bearer {self._token}"}

    def kubeconfig(self, server: str) -> Path:
        return write_kubeconfig(self._folder / "kubeconfig", server, self.ca.read_bytes(), self._token)
