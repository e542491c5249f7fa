"""Real clients through the proxy to the real API server. A mock stands in for a kubelet or a dying server."""

import asyncio
import base64
import contextlib
import gc
import gzip
import json
import ssl
import subprocess

import aiohttp
import pytest

from killpoint import certs, loop, programs
from killpoint.api import AsyncApi, Resource
from killpoint.history import Request
from killpoint.proxy import server, wire
from killpoint.proxy.server import Proxy

JSON = {"Content-Type": "application/json"}
MOCK_POD = "/api/v1/namespaces/n/pods/p"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


class Listener:
    def __init__(self):
        self.requests, self.steps, self.reorders = [], [], False

    def saw(self, call, path, kind):
        self.requests.append(Request(at=0, verb=call.verb, resource=call.resource, name=call.name))
        return self.requests[-1]

    async def write(self, record, body, forward):
        try:
            reply = await forward()
        except aiohttp.ClientError:
            return None
        self.steps.append((record.verb, record.name or wire.metadata(body).get("name"), reply))
        return reply

    def reorder(self, items):
        return items[::-1]


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    authority = certs.Authority()
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    path.write_bytes(b"".join(authority.issue("127.0.0.1")))
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(path)
    return serving, ssl.create_default_context(cadata=authority.pem.decode()), authority.pem


@pytest.fixture(autouse=True)
def no_traceback(caplog):
    yield
    gc.collect(1)  # a task reports an exception that nobody read when it is collected
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


@contextlib.asynccontextmanager
async def opened(api, tls, namespace):
    listener = Listener()
    proxy = Proxy(api, tls[0], namespace, listener)
    await proxy.open()
    headers = {"Authorization": f"Bearer {proxy.admit()}"}
    connector = aiohttp.TCPConnector(ssl=tls[1])
    try:
        async with (
            asyncio.timeout(30),
            aiohttp.ClientSession(proxy.url, headers=headers, connector=connector) as http,
        ):
            yield proxy, listener, http
    finally:
        await proxy.close()


@pytest.fixture
def real(cluster, tls, namespace):
    """Runs a coroutine function with a proxy to the real API server, its listener and a client."""

    async def run(test):
        async with opened(cluster.api.aio, tls, namespace) as parts:
            await test(*parts)

    return lambda test: loop.run(run(test))


@pytest.fixture
def mocked(tls):
    """The same, before a server that calls `answer` with each request's head and its streams."""

    async def run(answer, test):
        async def serve(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
                while True:
                    await answer(await reader.readuntil(b"\r\n\r\n"), reader, writer)

        mock = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls[0])
        api = AsyncApi(f"https://127.0.0.1:{mock.sockets[0].getsockname()[1]}", tls[1], {})
        api.resources = [Resource("v1", "Pod", "pods", True)]
        with contextlib.closing(mock):
            async with api.session, opened(api, tls, "n") as parts:
                await test(*parts)

    return lambda answer, test: asyncio.run(run(answer, test))


@pytest.fixture
def kubectl(cluster, tls, namespace, tmp_path):
    listener = Listener()
    proxy = Proxy(cluster.api.aio, tls[0], namespace, listener)
    loop.run(proxy.open())
    authority = base64.b64encode(tls[2]).decode()
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c", "namespace": namespace}}],
        "clusters": [
            {"name": "c", "cluster": {"server": proxy.url, "certificate-authority-data": authority}}
        ],
        "users": [{"name": "c", "user": {"token": proxy.admit()}}],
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


async def raw(proxy, http, tls, request_line, headers):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(proxy.url.split(":")[2]), ssl=tls[1])
    token = http.headers["Authorization"]
    writer.write(f"{request_line} HTTP/1.1\r\nHost: h\r\nAuthorization: {token}\r\n{headers}\r\n".encode())
    return await reader.readuntil(b"\r\n\r\n"), reader, writer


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


def test_events_and_leases_are_stored_and_are_no_steps(real, namespace):
    async def test(proxy, listener, http):
        named = {"metadata": {"name": "a"}}
        event = named | {"involvedObject": {"namespace": namespace}}
        assert (await http.post(f"/api/v1/namespaces/{namespace}/events", json=event)).status == 201
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        assert (await http.post(leases, json=named)).status == 201
        assert listener.steps == []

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
        latest = {"Authorization": f"Bearer {proxy.admit()}"}
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": ""}):
            reply = await http.post(maps(namespace), json=config_map("a"), headers=headers)
            assert (reply.status, (await reply.json())["reason"]) == (401, "Unauthorized")
        assert (await http.get(f"{maps(namespace)}/a", headers=latest)).status == 404
        proxy.shut_out()
        with pytest.raises(aiohttp.ClientError):
            await http.post(maps(namespace), json=config_map("a"), headers=latest)
        assert (proxy.unauthorized, len(listener.requests)) == (3, 1)

    real(test)


def test_an_upgrade_carries_bytes_both_ways(mocked, tls):
    async def answer(head, reader, writer):
        assert b"Upgrade: SPDY/3.1" in head and b"Bearer" not in head
        writer.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: SPDY/3.1\r\n\r\n")
        while data := await reader.read(2**16):
            writer.write(data)

    async def test(proxy, listener, http):
        upgrade = "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nContent-Length: 0\r\n"
        head, reader, writer = await raw(proxy, http, tls, f"POST {MOCK_POD}/exec", upgrade)
        assert head.startswith(b"HTTP/1.1 101")
        writer.write(data := bytes(range(256)) * 8000)
        assert await reader.readexactly(len(data)) == data
        writer.close()

    mocked(answer, test)


def test_a_websocket_watch_that_expires_gets_a_close_frame(mocked, tls):
    async def answer(head, reader, writer):
        if b"Upgrade" not in head:
            writer.write(OK)
            return
        writer.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        await reader.read()

    async def test(proxy, listener, http):
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
        _, reader, writer = await raw(proxy, http, tls, f"GET {MOCK_POD}?watch=true", upgrade)
        while not await proxy.disruptions.expire():
            await asyncio.sleep(0)
        assert await reader.read() == b"\x88\x02" + (1000).to_bytes(2)
        writer.close()

    mocked(answer, test)


def test_nothing_slips_through_after_a_refused_upgrade(mocked, tls):
    heads = []

    async def answer(head, reader, writer):
        heads.append(head)
        writer.write(OK.replace(b"200 OK", b"403 Forbidden"))

    async def test(proxy, listener, http):
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
        head, reader, writer = await raw(proxy, http, tls, f"GET {MOCK_POD}/exec", upgrade)
        assert head.startswith(b"HTTP/1.1 403") and b"Connection: close" in head
        writer.write(f"DELETE {MOCK_POD} HTTP/1.1\r\nHost: h\r\n\r\n".encode())
        assert await reader.read() == b"{}"
        assert (len(heads), listener.requests[0].code) == (1, 403)
        writer.close()

    mocked(answer, test)


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
@pytest.mark.parametrize(("guarded", "times"), [(True, 1), (False, 2)])
def test_only_the_guard_keeps_a_write_from_being_sent_again(mocked, tls, monkeypatch, method, guarded, times):
    writes = []
    if not guarded:
        monkeypatch.setattr(server, "_never_again", lambda request, send: send(request))

    async def answer(head, reader, writer):
        if not head.startswith(b"GET"):
            writes.append(head)
            raise ConnectionResetError
        writer.write(OK)

    async def test(proxy, listener, http):
        assert await (await http.get(MOCK_POD)).read() == b"{}"
        with pytest.raises((asyncio.IncompleteReadError, ConnectionError)):
            await raw(proxy, http, tls, f"{method} {MOCK_POD}", "")
        assert len(writes) == times

    mocked(answer, test)


def test_drain_waits_for_the_write_of_a_dead_client(mocked):
    arrived, release = asyncio.Event(), asyncio.Event()

    async def answer(head, reader, writer):
        arrived.set()
        await release.wait()
        writer.write(OK)

    async def test(proxy, listener, http):
        client = asyncio.ensure_future(http.delete(MOCK_POD))
        await arrived.wait()
        client.cancel()
        while proxy.busy:
            await asyncio.sleep(0)
        draining = asyncio.create_task(proxy.drain())
        assert not (await asyncio.wait([draining], timeout=0.05))[0]
        release.set()
        await draining
        assert [(verb, reply.code) for verb, _, reply in listener.steps] == [("delete", 200)]

    mocked(answer, test)


def test_close_ends_every_watch_task_and_socket(mocked, tls):
    ended = asyncio.Queue()

    async def answer(head, reader, writer):
        status = b"101 Switching Protocols" if b"Upgrade" in head else b"200 OK\r\nTransfer-Encoding: chunked"
        writer.write(b"HTTP/1.1 " + status + b"\r\n\r\n")
        try:
            await reader.read()
        finally:
            ended.put_nowait(head)

    async def test(proxy, listener, http):
        kinds = ("", "Connection: Upgrade\r\nUpgrade: websocket\r\n")
        clients = [await raw(proxy, http, tls, "GET /api/v1/pods?watch=1", headers) for headers in kinds]
        await proxy.close()
        assert [task for task in asyncio.all_tasks() if "RequestHandler" in repr(task)] == []
        for _, reader, writer in clients:
            assert await reader.read() == b""
            assert b"/namespaces/n/pods" in await ended.get()
            writer.close()
        with pytest.raises(aiohttp.ClientConnectorError):
            await http.get("/version")

    mocked(answer, test)
