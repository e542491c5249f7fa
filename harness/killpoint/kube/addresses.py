"""The addresses that a local cluster hands out. None may lead a subject off this machine."""

from ipaddress import IPv4Network
from typing import NamedTuple

NODE_PREFIX = "127.10."
NODES = IPv4Network(f"{NODE_PREFIX}0.0/16")
KUBELET_PORT = 10250


class Ranges(NamedTuple):
    services: IPv4Network
    pods: IPv4Network


# For subjects in the machine's own network. The API server refuses an endpoint on loopback, so pods have
# multicast addresses, to which Linux refuses a connection before it sends anything.
UNREACHABLE = Ranges(IPv4Network("127.96.0.0/16"), IPv4Network("239.244.0.0/16"))

# For subjects in a pod network, which has no route out.
POD_NETWORK = Ranges(IPv4Network("10.96.0.0/16"), IPv4Network("10.244.0.0/16"))
COMMANDS = IPv4Network("10.245.0.0/16")  # those in it that are no pod's
BRIDGE = IPv4Network("10.244.0.0/15")
API, DNS = "10.96.0.1", "10.96.0.10"
DOMAIN = "cluster.local"
API_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", f"kubernetes.default.svc.{DOMAIN}")


def nth(network: IPv4Network, number: int) -> str:
    """Counted from 0, and round again. The first address of a range is left for its gateway."""
    return str(network[2 + number % (network.num_addresses - 3)])
