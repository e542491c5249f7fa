"""Real clients through the proxy to the real API server."""

import base64
import gzip
import json
import subprocess

import aiohttp
import pytest
from proxy_support import Listener, no_traceback, opened, tls  # noqa: F401

from killpoint import programs
from killpoint.base import loop
from killpoint.proxy import wire
from killpoint.proxy.server import Proxy

# ruff: noqa: F811

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def real(cluster, tls, namespace):
    """Runs a coroutine function with a proxy to the real API server, its listener and a client."""

    async def run(test):
        async with opened(cluster.api.aio, tls, namespace) as parts:
            await test(*parts)

    return lambda test: loop.run(run(test))


@pytest.fixture
def kubectl(cluster, tls, namespace, tmp_path):
    listener = Listener(namespace)
    proxy = Proxy(cluster.api.aio, tls[0], listener)
    loop.run(proxy.open())
    authority = base64.b64encode(tls[2]).decode()
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c", "namespace": namespace}}],
        "clusters": [
            {"name": "c", "cluster": {"server": proxy.url, "certificate-authority-data": authority}}
        ],
        "users": [{"name": "c", "user": {"token": proxy.admit("subject")}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    env = {"KUBECONFIG": str(tmp_path / "config"), "HOME": str(tmp_path)}

    def kubectl(arguments, given=None):
        command = [programs.find("kubectl", {}), *arguments.split()]
        done = subprocess.run(
            command, input=json.dumps(given), env=env, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    kubectl.listener = listener
    yield kubectl
    loop.run(proxy.close())


def config_map(name, value="1", key="name"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {key: name}, "data": {"k": value}}


def maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


def test_kubectls_writes_are_steps_and_its_dry_runs_are_not(kubectl):
    kubectl("create configmap proto")
    kubectl("apply --server-side -f -", config_map("server"))
    kubectl("apply -f -", config_map("client"))
    kubectl("apply -f -", config_map("client", "2"))
    generated = kubectl("create -o name -f -", config_map("made-", key="generateName")).strip()
    kubectl("create configmap dry --dry-run=server")
    kubectl("delete configmap proto --dry-run=server")
    kubectl("auth can-i create pods")
    kubectl("delete configmap proto")
    steps = kubectl.listener.steps
    assert [(verb, name, reply.code) for verb, name, reply in steps] == [
        ("create", "proto", 201),
        ("apply", "server", 201),
        ("create", "client", 201),
        ("patch", "client", 200),
        ("create", None, 201),
        ("delete", "proto", 200),
    ]
    assert steps[0][2].body.startswith(b"k8s\x00")
    assert len(wire.metadata(steps[0][2].body)["uid"]) == 36
    assert generated == "configmap/" + wire.metadata(steps[4][2].body)["name"]


def test_lists_and_tables_are_reordered_in_one_page(kubectl):
    kubectl("create -f -", {"apiVersion": "v1", "kind": "List", "items": [config_map(n) for n in "abc"]})
    kubectl.listener.reorders = True
    listing = "get configmaps --chunk-size=1 --field-selector=metadata.name!=kube-root-ca.crt"
    assert kubectl(f"{listing} -o jsonpath={{..name}}").split() == ["c", "b", "a"]
    assert [row[0] for row in kubectl(f"{listing} --no-headers").splitlines()] == ["c", "b", "a"]


def test_a_delete_is_a_step_exactly_when_the_api_server_does_it(real, namespace):
    async def test(proxy, listener, http):
        cases = [("?dryRun=All", None), ("", {"dryRun": ["All"]}), ("?dryRun=All", {"kind": "DeleteOptions"})]
        for name, (query, options) in zip("abc", cases, strict=True):
            await http.post(maps(namespace), json=config_map(name))
            assert (await http.delete(f"{maps(namespace)}/{name}{query}", json=options)).status == 200
            is_gone = (await http.get(f"{maps(namespace)}/{name}")).status == 404
            assert (listener.steps[-1][0] == "delete") == is_gone == (name == "c")

    real(test)


def test_an_event_is_no_step_and_a_jobs_lease_is_one(real, namespace):
    async def test(proxy, listener, http):
        named = {"metadata": {"name": "a"}}
        event = named | {"involvedObject": {"namespace": namespace}}
        assert (await http.post(f"/api/v1/namespaces/{namespace}/events", json=event)).status == 201
        assert listener.steps == []
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        assert (await http.post(leases, json=named)).status == 201
        assert len(listener.steps) == 1

    real(test)


def test_large_chunked_and_gzipped_bodies_pass(real, namespace):
    big = config_map("big", "x" * 300_000)

    async def chunks():
        yield json.dumps(big).encode()[:99]
        yield json.dumps(big).encode()[99:]

    async def test(proxy, listener, http):
        written = await http.post(maps(namespace), data=chunks(), headers=JSON, expect100=True)
        for reply in (written, await http.get(f"{maps(namespace)}/big")):
            assert reply.headers["Content-Encoding"] == "gzip"
            assert (await reply.json())["data"] == big["data"]
        [(_, name, stored)] = listener.steps
        assert name == "big"
        assert (
            wire.metadata(stored.body)["uid"] == json.loads(gzip.decompress(stored.body))["metadata"]["uid"]
        )

    real(test)


def test_head_and_a_long_selector_leave_the_connection_usable(real, namespace):
    async def test(proxy, listener, http):
        assert (await http.head("/version")).status in (200, 405)
        assert (await http.head("/healthz")).status == 200
        selector = "a in (" + ",".join(f"value-{n}" for n in range(2000)) + ")"
        reply = await http.get(maps(namespace), params={"labelSelector": selector})
        assert (reply.status, (await reply.json())["items"]) == (200, [])

    real(test)


def test_watches_deliver_at_once_and_show_this_trial_alone(real, cluster, namespace):
    cluster.create_namespace(other := f"{namespace}-other")
    everywhere = "/api/v1/configmaps?fieldSelector=metadata.name!%3Dkube-root-ca.crt"

    async def test(proxy, listener, http):
        chunked = await http.get(f"{everywhere}&watch=1")
        socket = await http.ws_connect(f"{everywhere}&watch=true", origin=proxy.url)
        for name in "ab":
            await http.post(maps(other), json=config_map(f"other-{name}"))
            await http.post(maps(namespace), json=config_map(name))
            for event in (json.loads(await chunked.content.readline()), await socket.receive_json()):
                assert event["object"]["metadata"].get("name") == name, event
        listing = await (await http.get(everywhere)).json()
        assert [item["metadata"]["name"] for item in listing["items"]] == ["a", "b"]
        assert [request.code for request in listener.requests[:2]] == [200, 101]
        assert not proxy.busy

    real(test)


def test_only_the_latest_token_gets_through(real, namespace):
    async def test(proxy, listener, http):
        latest = {"Authorization": f"Bearer {proxy.admit('subject')}"}
        with pytest.raises(aiohttp.ClientError):
            await http.post(maps(namespace), json=config_map("a"))
        for headers in ({"Authorization": "Bearer wrong"}, {"Authorization": ""}):
            reply = await http.post(maps(namespace), json=config_map("a"), headers=headers)
            assert (reply.status, (await reply.json())["reason"]) == (401, "Unauthorized")
        assert (await http.get(f"{maps(namespace)}/a", headers=latest)).status == 404
        proxy.shut_out("subject")
        with pytest.raises(aiohttp.ClientError):
            await http.post(maps(namespace), json=config_map("a"), headers=latest)
        assert (proxy.unauthorized, len(listener.requests)) == (2, 1)

    real(test)
