"""The two ends of killpoint's own connections. Each watch needs a new one, so handshakes add up."""

import ssl
from pathlib import Path
from typing import Any, NamedTuple


class Identity(NamedTuple):
    """A server on loopback."""

    ca: Path
    certificate: Path
    key: Path

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.certificate, self.key)
        context.set_ecdh_curve("prime256v1")  # every client has it, and P-384 takes ten times as long
        return context


class _Resuming(ssl.SSLContext):
    _last: ssl.SSLObject | None = None
    _session: ssl.SSLSession | None = None

    def wrap_bio(self, *arguments: Any, **keywords: Any) -> ssl.SSLObject:
        if self._last and self._last.version() and not self._last.session_reused:
            self._session = self._last.session
        keywords["session"] = self._session
        self._last = super().wrap_bio(*arguments, **keywords)
        return self._last


def local_client(ca: Path) -> ssl.SSLContext:
    """For the local API server. A resumed TLS 1.2 handshake takes a quarter of the time of any other."""
    context = _Resuming(ssl.PROTOCOL_TLS_CLIENT)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_verify_locations(ca)
    return context
