"""Signing in with a kubeconfig: a token, a client certificate or an exec plugin."""

import contextlib
import logging
import logging.handlers
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from killpoint.base import documents
from killpoint.base.errors import KillpointError, UsageError
from killpoint.kube.api import Api


class _Tls(ssl.SSLContext):
    server_name: str | None = None  # the kubeconfig's tls-server-name

    def wrap_bio(self, *arguments: Any, **keywords: Any) -> ssl.SSLObject:
        keywords["server_hostname"] = self.server_name or keywords.get("server_hostname")
        return super().wrap_bio(*arguments, **keywords)


@contextlib.contextmanager
def _plugin_errors(path: Path) -> Iterator[None]:
    """The library only logs a plugin's failure, and would go on with no credentials."""
    handler = logging.handlers.BufferingHandler(100)
    handler.setLevel(logging.ERROR)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
    if failures := [record.getMessage() for record in handler.buffer if record.module == "kube_config"]:
        raise KillpointError(f"{path}: its credential plugin failed: {failures[0]}")


class Login:
    def __init__(self, path: Path, context: str | None, folder: Path) -> None:
        """Keys that are inline in the file are written to `folder`."""
        from kubernetes.client import Configuration  # half a second, which the local cluster is spared
        from kubernetes.config import ConfigException
        from kubernetes.config.kube_config import KubeConfigLoader

        self._path = path
        self._settings = Configuration()
        try:
            content = yaml.safe_load(documents.read_text(path))
            self.context = context = _checked_context(path, content, context)
            loader = KubeConfigLoader(
                content, context, config_base_path=str(path.parent), temp_file_path=str(folder)
            )
            with _plugin_errors(path):
                loader.load_and_set(self._settings)
            self.api = Api(self._settings.host, self._tls(), self._headers())
        except (ConfigException, yaml.YAMLError, ValueError, KeyError, TypeError, OSError) as error:
            # A YAML error quotes the line, which may hold a token.
            problem = getattr(error, "problem", None) or " ".join(str(error).split())
            raise UsageError(f"{path}: not a usable kubeconfig: {problem}") from error

    def _tls(self) -> ssl.SSLContext:
        settings = self._settings
        if not settings.host.startswith("https://"):
            raise ValueError("its server is not an https:// address")
        tls = _Tls(ssl.PROTOCOL_TLS_CLIENT)
        tls.server_name = settings.tls_server_name
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif settings.ssl_ca_cert:
            tls.load_verify_locations(settings.ssl_ca_cert)
        else:
            tls.load_default_certs()
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        return tls

    def _headers(self) -> dict[str, str]:
        token = next(iter(self._settings.api_key.values()), None)  # its key differs between releases
        return {"Authorization": token.strip()} if token else {}

    def refresh(self) -> None:
        """Get a new token if this one is about to expire."""
        if hook := self._settings.refresh_api_key_hook:
            with _plugin_errors(self._path):
                hook(self._settings)
            self.api.aio.headers = self._headers()


def _checked_context(path: Path, content: Any, context: str | None) -> str:
    """The context's name. What the library would silently ignore is refused."""
    if not isinstance(content, dict) or not content.get("contexts"):
        raise ValueError("it has no contexts")

    def section(name: str) -> dict[str, Any]:
        return {entry["name"]: entry.get(name) or {} for entry in content.get(f"{name}s") or ()}

    contexts = section("context")
    context = context or content.get("current-context")
    if not context:
        raise UsageError(f"{path} has no current context. Name one with --context: {', '.join(contexts)}.")
    if context not in contexts:
        raise UsageError(f"{path} has no context {context!r}. {documents.suggest(context, contexts)}")
    for name, key in (("user", "as"), ("cluster", "proxy-url")):
        if key in section(name).get(contexts[context].get(name), {}):
            raise ValueError(f"killpoint does not support `{key}`")
    return context
