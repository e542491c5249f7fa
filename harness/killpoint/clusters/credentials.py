"""The local cluster's keys, token and kubeconfig, in files that only this user can read."""

import base64
import json
import os
import secrets
import ssl
from pathlib import Path

from killpoint import certs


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


class Credentials:
    def __init__(self, folder: Path) -> None:
        authority = certs.Authority()
        certificate, key = authority.issue("127.0.0.1", "localhost")
        self._folder = folder
        self._ca_pem = authority.pem
        self._token = secrets.token_hex(32)
        self.ca = write_private(folder / "ca.crt", authority.pem)
        self.certificate = write_private(folder / "apiserver.crt", certificate)
        self.key = write_private(folder / "apiserver.key", key)
        self.signing_key = write_private(folder / "service-accounts.key", certs.signing_key())
        self.tokens = write_private(folder / "tokens.csv", f"{self._token},admin,0,system:masters\n".encode())
        self.tls = ssl.create_default_context(cadata=authority.pem.decode())
        self.headers = {"Authorization": f"Bearer {self._token}"}

    def kubeconfig(self, server: str) -> Path:
        return write_kubeconfig(self._folder / "kubeconfig", server, self._ca_pem, self._token)
