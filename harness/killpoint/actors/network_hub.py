"""A script that holds a network with no way out: a bridge, and a namespace on it for each pod.

It answers one request at a time on its standard input, which is a socket.
"""

import json
import os
import socket
from typing import Any

from killpoint.process import namespaces

_BRIDGE = "pods"


def _netlink() -> Any:
    from pyroute2 import IPRoute  # only now, since a process with threads cannot unshare

    return IPRoute()


def _set_up(links: Any, name: str, address: str, prefix: int) -> None:
    [index] = links.link_lookup(ifname=name)
    links.addr("add", index=index, address=address, prefixlen=prefix)
    for each in (1, index):
        links.link("set", index=each, state="up")
    namespaces.write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")  # as container runtimes do


class Hub:
    """Its public methods are the requests."""

    def __init__(self, gateway: str, prefix: int, services: str) -> None:
        self._gateway, self._prefix = gateway, prefix
        namespaces.unshare(namespaces.NEWNET)
        self._own = os.open("/proc/self/ns/net", os.O_RDONLY)
        with _netlink() as links:
            links.link("add", ifname=_BRIDGE, kind="bridge", address="02:00:00:00:00:01")
            _set_up(links, _BRIDGE, gateway, prefix)
            links.route("add", dst=services, oif=1, type="local", scope="host", table=255)
        # With no route of its own, it then refuses at once what it would otherwise drop.
        namespaces.write("/proc/sys/net/ipv4/ip_forward", "1")

    def attach(self, address: str) -> int:
        """Returns the descriptor that keeps the new namespace."""
        name = f"v{socket.inet_aton(address).hex()}"
        namespaces.libc("unshare", namespaces.NEWNET)
        try:
            kept = os.open("/proc/self/ns/net", os.O_RDONLY)
            with _netlink() as links:
                links.link("add", ifname="eth0", kind="veth", peer={"ifname": name, "net_ns_fd": self._own})
                _set_up(links, "eth0", address, self._prefix)
                links.route("add", gateway=self._gateway)
        finally:
            namespaces.libc("setns", self._own, namespaces.NEWNET)
        with _netlink() as links:
            [bridge], [index] = (links.link_lookup(ifname=each) for each in (_BRIDGE, name))
            links.link("set", index=index, master=bridge, state="up")
        return kept

    def detach(self, kept: int) -> None:
        os.close(kept)

    def socket(self, kind: int) -> socket.socket:
        """It stays in this network, whoever uses it."""
        return socket.socket(socket.AF_INET, kind)


def main() -> None:
    requests, hub = socket.socket(fileno=0), None
    while message := requests.recv(4096):
        method, *arguments = json.loads(message)
        try:
            if hub is None:
                hub, result = Hub(*arguments), None
            else:
                result = getattr(hub, method)(*arguments)
        except Exception as error:  # pyroute2's are no OSErrors
            requests.send(json.dumps({"error": str(error)}).encode())
            continue
        if isinstance(result, socket.socket):
            with result:
                socket.send_fds(requests, [b"{}"], [result.fileno()])
        else:
            requests.send(json.dumps({"result": result}).encode())


if __name__ == "__main__":
    main()
