"""How the control plane is started: fast, and with one listener, on loopback."""

import json

from killpoint.kube.addresses import POD_NETWORK, Ranges
from killpoint.kube.credentials import Credentials

# Unix sockets named "etcd:0" and "peer:0" in the working folder. Being relative, they fit any folder's path.
_ETCD = "unix://etcd:0"
_PEER = "unix://peer:0"
EGRESS, EGRESS_FILE = "egress.sock", "egress.json"
# With etcd 3.4, a watch with no resourceVersion would otherwise time out.
NO_STREAMING_LISTS = "--feature-gates=WatchList=false"


def etcd() -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls={_ETCD}",
        f"--advertise-client-urls={_ETCD}",
        f"--listen-peer-urls={_PEER}",
        f"--initial-advertise-peer-urls={_PEER}",
        f"--initial-cluster=default={_PEER}",
        "--heartbeat-interval=20",
        "--election-timeout=100",
        "--unsafe-no-fsync",  # the data goes with the cluster
        "--logger=zap",
        "--log-level=warn",
    ]


def egress_config(ranges: Ranges) -> str:
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS}}}
    kind = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
    # `controlplane` is the way to a webhook that has a URL.
    names = ["cluster", "controlplane"] if ranges == POD_NETWORK else ["cluster"]
    return json.dumps(kind | {"egressSelections": [{"name": n, "connection": connection} for n in names]})


def api_server(credentials: Credentials, port: int, ranges: Ranges) -> list[str]:
    return [
        f"--etcd-servers={_ETCD}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",  # it refuses a loopback address
        f"--tls-cert-file={credentials.certificate}",
        f"--tls-private-key-file={credentials.key}",
        "--anonymous-auth=false",
        f"--token-auth-file={credentials.tokens}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.signing_key}",
        f"--service-account-signing-key-file={credentials.signing_key}",
        f"--service-cluster-ip-range={ranges.services}",
        f"--egress-selector-config-file={EGRESS_FILE}",
        "--allow-privileged",
        "--disable-admission-plugins=TaintNodesByCondition",  # nothing would lift the not-ready taint
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ]


def client(kubeconfig: str) -> list[str]:
    """For the scheduler and the controller manager."""
    return [
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]


def controller_manager(credentials: Credentials) -> list[str]:
    return [
        "--controllers=*,-nodelifecycle",  # simulated nodes send no heartbeats
        f"--root-ca-file={credentials.ca}",
        f"--service-account-private-key-file={credentials.signing_key}",
        "--flex-volume-plugin-dir=volume-plugins",  # it creates this folder, by default under /usr
    ]
