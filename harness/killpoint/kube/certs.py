"""Throwaway certificates for servers on loopback."""

import trustme


class Authority:
    def __init__(self) -> None:
        self._ca = trustme.CA(organization_name="killpoint")
        self.pem = self._ca.cert_pem.bytes()

    def issue(self, *names: str, rsa: bool = False) -> tuple[bytes, bytes]:
        """A certificate for these host names and IP addresses, and its key. An RSA key is in PKCS #1."""
        leaf = self._ca.issue_cert(*names, key_type=trustme.KeyType.RSA if rsa else trustme.KeyType.ECDSA)
        return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


def signing_key() -> bytes:
    return trustme.CA().private_key_pem.bytes()
