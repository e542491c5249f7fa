"""The subjects of the benchmarks: clients.py NAME [ARGUMENT...]"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from killpoint_reference import kubeconfig
from killpoint_reference.api import Api, manifest
from killpoint_reference.objects import Object, owned_by

_REQUESTS = 3000


def root(api: Api) -> Object:
    spec = {"containers": [{"name": "c", "image": "busybox"}]}
    return api.create(manifest("Pod", {"name": "driver"}, spec=spec))


def writes(api: Api, count: str, burn: str = "0") -> None:
    """Use one core for `burn` seconds, then make a pod and ConfigMaps that it owns."""
    while time.process_time() < float(burn):
        sum(range(1000))
    pod = root(api)
    for number in range(1, int(count)):
        api.create(owned_by(pod, manifest("ConfigMap", {"name": f"map-{number}"})))


def _own(api: Api) -> tuple[HTTPSConnection, dict[str, str]]:
    config = api.config
    return HTTPSConnection(config.server.netloc, context=config.tls), {
        "Authorization": f"Bearer {config.token}"
    }


def latency(api: Api, port: str, out: str) -> None:
    """Read one small object through killpoint and through `kubectl proxy` in turn."""
    api.create(owned_by(root(api), manifest("ConfigMap", {"name": "small"})))
    ways = [_own(api), (HTTPConnection("127.0.0.1", int(port)), {})]
    times: list[list[float]] = [[], []]
    for _ in range(_REQUESTS):
        for (connection, headers), taken in zip(ways, times, strict=True):
            began = time.perf_counter()
            connection.request("GET", f"/api/v1/namespaces/{api.namespace}/configmaps/small", None, headers)
            response = connection.getresponse()
            assert b'"small"' in response.read() and response.status == 200
            taken.append(time.perf_counter() - began)
    Path(out).write_text(json.dumps(list(map(statistics.median, times))))


def lists(api: Api, namespace: str, out: str) -> None:
    root(api)
    connection, headers = _own(api)
    connection.request("GET", f"/api/v1/namespaces/{namespace}/configmaps", None, headers)
    response = connection.getresponse()
    time.sleep(2)  # a reader that is slower than the server
    Path(out).write_text(str(sum(map(len, iter(lambda: response.read(2**16), b"")))))


if __name__ == "__main__":
    subjects: dict[str, Callable[..., None]] = {"writes": writes, "latency": latency, "lists": lists}
    subjects[sys.argv[1]](Api(kubeconfig.load()), *sys.argv[2:])
