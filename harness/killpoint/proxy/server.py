"""One trial's TLS proxy. It owns the sockets; what to do with a write is its listener's decision."""

import asyncio
import json
import secrets
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Protocol

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from killpoint.base.errors import ApiError
from killpoint.kube.api import AsyncApi
from killpoint.kube.objects import Object
from killpoint.model import withholding
from killpoint.model.events import OTHER_ACTORS, Request
from killpoint.proxy import stale, wire
from killpoint.proxy.disruptions import Disruptions, Watch
from killpoint.proxy.tunnel import Signal, tunnel
from killpoint.proxy.wire import Reply, refusal

MAX_BODY = 16 * 2**20  # the API server takes 3 MiB, and says so itself
_MAX_LINE = 2**20  # as the API server; a selector can be far longer than aiohttp's 8 KB
_CLOSING = 1.0  # seconds for connections that are already aborted
_HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "content-length"}
_NOT_FORWARDED = _HOP_BY_HOP | {"host", "authorization", "expect"}


Forward = Callable[[], Awaitable[Reply]]


class Listener(Protocol):
    def route(self, actor: str, call: wire.Call, body: bytes, namespaced: bool) -> wire.Call:
        """Where a request really goes."""

    async def forbids(self, call: wire.Call) -> str | None:
        """The reason to refuse it."""

    def saw(self, actor: str, call: wire.Call, path: str, kind: str, body: bytes) -> Request: ...

    def answered(self, request: Request, **outcome: object) -> None:
        """For a request that cannot be a step."""

    async def write(self, record: Request, body: bytes, forward: Forward) -> Reply | None:
        """Handle a write that can be a step. None drops the connection unanswered."""

    @property
    def reorders(self) -> bool: ...

    def reorder(self, items: list[Object]) -> list[Object]: ...


async def _expiry(request: web.BaseRequest, *, upgrade: bool) -> web.StreamResponse:
    """The API server accepts such a watch, and says so in its only event."""
    event = json.dumps({"type": "ERROR", "object": wire.status(410, "too old resource version")}) + "\n"
    if not upgrade:
        return web.Response(text=event, content_type="application/json")
    socket = web.WebSocketResponse(timeout=_CLOSING)
    await socket.prepare(request)
    await socket.send_str(event)
    await socket.close()
    return socket


async def _never_again(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or DELETE after these two errors, though the first may have been stored."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientError(repr(error)) from error


def _without(headers: MultiMapping[str], names: set[str]) -> CIMultiDict[str]:
    return CIMultiDict((key, value) for key, value in headers.items() if key.lower() not in names)


def _response(reply: Reply) -> web.Response:
    return web.Response(status=reply.code, headers=reply.headers, body=reply.body)


class Proxy:
    def __init__(self, api: AsyncApi, tls: ssl.SSLContext, listener: Listener) -> None:
        self.disruptions = Disruptions()
        self.streams: list[Request] = []  # the watches, logs and tunnels that are open
        self.port = 0
        self.unauthorized = 0
        self.expects_new_kinds = False  # while a subject is being installed
        self._api = api
        self._tls = tls
        self._listener = listener
        self._tokens: dict[str, str] = {}  # by actor
        self._account_tokens: set[str] = set()
        self._ended: set[str] = set()  # tokens
        self._port_tokens: dict[int, str] = {}
        self._anonymous: ssl.SSLContext | None = None
        self._further: list[asyncio.Server] = []
        self._writes: set[asyncio.Task[Reply | None]] = set()
        self._handlers: set[asyncio.Task[object]] = set()

    @property
    def busy(self) -> bool:
        """Whether an actor is waiting for an answer. A watch or a log has had its answer."""
        return len(self._handlers) > len(self.streams)

    async def open(self) -> None:
        self._http = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            max_line_size=_MAX_LINE,
            max_field_size=_MAX_LINE,
        )
        self._server = await asyncio.get_running_loop().create_server(
            self._http, "127.0.0.1", 0, ssl=self._tls
        )
        self.port = self._server.sockets[0].getsockname()[1]

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    def admit(self, actor: str, account_token: str = "") -> str:
        """A token for one start of an actor, so that nothing sent by an earlier one gets through.

        With a service account's token it has that account's rights, and otherwise an administrator's.
        """
        self.shut_out(actor)
        self._tokens[actor] = account_token or secrets.token_urlsafe(24)
        self._account_tokens.add(account_token)
        if actor not in OTHER_ACTORS:
            self.disruptions.forget_watches()
        return self._tokens[actor]

    async def open_port(self, actor: str, tls: ssl.SSLContext, anonymous: ssl.SSLContext) -> int:
        """As `admit`, for a container that shares its token. Its requests keep their own credentials.

        They go out with `anonymous`, since the API server would take our client certificate before a token.
        """
        self._anonymous = anonymous
        server = await asyncio.get_running_loop().create_server(self._http, "127.0.0.1", 0, ssl=tls)
        self._further.append(server)
        port: int = server.sockets[0].getsockname()[1]
        self._port_tokens[port] = self.admit(actor)
        return port

    def _upstream_tls(self, headers: CIMultiDict[str]) -> ssl.SSLContext:
        is_ours = headers.get("Authorization") == self._api.headers.get("Authorization")
        return self._api.tls if is_ours else self._anonymous or self._api.tls

    def shut_out(self, actor: str) -> None:
        if token := self._tokens.pop(actor, None):
            self._ended.add(token)

    async def drain(self) -> None:
        """Wait for the writes already forwarded: one can land after its client is dead."""
        while self._writes:
            await asyncio.wait(self._writes)

    async def cut_off(self, seconds: float) -> None:
        self.disruptions.take_down(seconds)
        self._abort()

    def _abort(self) -> None:
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()

    async def close(self) -> None:
        for actor in list(self._tokens):
            self.shut_out(actor)
        for server in (self._server, *self._further):
            server.close()
        await self.drain()
        handlers = list(self._handlers)
        for handler in handlers:
            handler.cancel()
        self._abort()
        await asyncio.gather(*handlers, return_exceptions=True)
        await self._http.shutdown(_CLOSING)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        handler = asyncio.current_task()
        assert handler
        self._handlers.add(handler)
        try:
            return await self._serve(request)
        except (aiohttp.ClientError, OSError):
            return self._drop(request)
        finally:
            self._handlers.discard(handler)

    @contextmanager
    def _streaming(self, record: Request) -> Iterator[None]:
        self.streams = [*self.streams, record]  # another thread reads it
        try:
            yield
        finally:
            self.streams = [each for each in self.streams if each is not record]

    def _drop(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.transport:
            request.transport.abort()
        raise asyncio.CancelledError

    def _actor(self, token: str) -> str | None:
        given = token.encode(errors="replace")
        tokens = list(self._tokens.items())
        return next((actor for actor, own in tokens if secrets.compare_digest(given, own.encode())), None)

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        credentials = request.headers.get("Authorization", "")
        by_port = self._port_tokens.get(request.get_extra_info("sockname", ("", 0))[1])
        token = by_port or credentials.partition(" ")[2]
        actor = self._actor(token)
        if token in self._ended or (self.disruptions.down and actor not in OTHER_ACTORS):
            return self._drop(request)
        if actor is None:
            self.unauthorized += 1
            return _response(refusal(401, "killpoint's proxy needs the token from KUBECONFIG"))
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        upgrade = "Upgrade" in request.headers and request.headers["Upgrade"].lower() != "h2c"
        try:
            body = b"" if upgrade else await request.clone(client_max_size=MAX_BODY).read()
        except web.HTTPRequestEntityTooLarge:
            return _response(refusal(413, f"killpoint's proxy takes bodies of up to {MAX_BODY} bytes"))
        asked = wire.parse(request.method, request.path, request.query, request.content_type, body)
        kind, namespaced = await self._describe(asked)
        call = self._listener.route(actor, asked, body, namespaced)
        forbidden = await self._listener.forbids(call)
        if token in self._ended:  # it was killed while its body arrived
            return self._drop(request)

        record = self._listener.saw(actor, replace(call, namespace=asked.namespace), request.path, kind, body)
        if body and (forbidden or call.dry_run or call.is_upkeep):
            withholding.learn_manifest(wire.contents(body), kind)
        if forbidden:
            self._listener.answered(record, code=403, error=forbidden)
            return _response(refusal(403, forbidden))
        url = URL(self._api.server + request.raw_path, encoded=True)
        if call.namespace != asked.namespace:
            url = URL(self._api.server + call.path, encoded=True).with_query(request.query)
            url = url.update_query(watch="true") if call.verb == "watch" else url
            body = wire.moved(body, call.namespace) if body else body
        headers = _without(request.headers, _NOT_FORWARDED)
        is_own = by_port or token in self._account_tokens
        headers.update({"Authorization": credentials} if is_own else self._api.headers)

        if call.can_be_step:
            if actor not in OTHER_ACTORS:
                self.disruptions.wrote()
            forward = partial(self._exchange, request.method, url, headers, body)
            write = asyncio.create_task(self._write(record, body, forward))
            self._writes.add(write)
            write.add_done_callback(self._writes.discard)
            reply = await asyncio.shield(write)
            return _response(reply) if reply else self._drop(request)
        if (
            actor not in OTHER_ACTORS
            and (answer := await self._disrupted(request, record, url, headers, upgrade)) is not None
        ):
            return answer
        first = b""
        if revision := stale.revision(self.disruptions.stale, record, request.query, upgrade=upgrade):
            past = await stale.read(partial(self._exchange, "GET"), call, url, headers, revision)
            self._listener.answered(record, is_stale=past is not None)
            if isinstance(past, Reply):
                self._listener.answered(record, code=past.code)
                return _response(past)
            url, first = past or (url, first)
        if upgrade:
            headers.update({"Connection": "Upgrade", "Upgrade": request.headers["Upgrade"]})
            with self._streaming(record):
                await tunnel(
                    request,
                    url,
                    headers.items(),
                    self._upstream_tls(headers),
                    lambda code: self._listener.answered(record, code=code),
                    partial(self._follow, record),
                )
            raise asyncio.CancelledError  # the connection is spent, so aiohttp must not answer on it
        return await self._stream(request, url, headers, body, record, first)

    async def _disrupted(
        self, request: web.BaseRequest, record: Request, url: URL, headers: CIMultiDict[str], upgrade: bool
    ) -> web.StreamResponse | None:
        """The answer to a read of the subject's, if a fault changes it."""
        answered, version = partial(self._listener.answered, record), request.query.get("resourceVersion", "")
        if self.disruptions.fails(record):
            answered(refused=500)
            return _response(refusal(500, "refused by killpoint"))
        if record.verb == "watch" and self.disruptions.has_expired(record.resource, version):
            answered(refused=410)
            return await _expiry(request, upgrade=upgrade)
        if self._listener.reorders and record.verb == "list":
            reply = await self._reordered(url, headers)
            answered(code=reply.code)
            return _response(reply)
        if self._listener.reorders and request.query.get("sendInitialEvents") == "true":
            answered(refused=400)  # clients then fall back to a list, which has an order to change
            return _response(refusal(400, "killpoint does not stream lists while it reorders them"))
        return None

    async def _write(self, record: Request, body: bytes, forward: Forward) -> Reply | None:
        reply = await self._listener.write(record, body, forward)
        if not record.accepted:  # no watch shows its values, and the error may quote them
            withholding.learn_manifest(wire.contents(body), record.kind)
        return reply

    def _follow(
        self, record: Request, pause: Signal, resume: Signal, end: Signal
    ) -> AbstractContextManager[None]:
        if record.verb != "watch" or record.actor in OTHER_ACTORS:
            return nullcontext()
        return self.disruptions.following(Watch(record.resource, pause, resume, end, record.is_stale))

    async def _describe(self, call: wire.Call) -> tuple[str, bool]:
        """The kind of a call's resource, and whether it is namespaced."""
        # Discovery is dear, and a subject may keep asking for a kind that the cluster does not have.
        matters = call.can_be_step or (call.verb in ("list", "watch") and not call.namespace)
        matters |= self.expects_new_kinds
        for refresh in (False, True)[: 1 + matters] if call.plural else ():
            try:
                known = await self._api.discover() if refresh else self._api.resources
            except ApiError:
                break
            for resource in known:
                if resource.plural == call.plural and resource.group == call.group:
                    return resource.kind, resource.namespaced
        return "", False

    async def _exchange(self, method: str, url: URL, headers: CIMultiDict[str], body: bytes = b"") -> Reply:
        async with self._api.session.request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            ssl=self._upstream_tls(headers),
            middlewares=(_never_again,),
            timeout=aiohttp.ClientTimeout(total=70),  # the API server gives up after 60 s
        ) as response:
            return Reply(response.status, _without(response.headers, _HOP_BY_HOP), await response.read())

    async def _reordered(self, url: URL, headers: CIMultiDict[str]) -> Reply:
        wire.ask_for_json(headers)
        reply = await self._exchange("GET", url.without_query_params("limit"), headers)
        listing = wire.read(reply.body)
        key = "rows" if listing.get("kind") == "Table" else "items"  # kubectl get asks for a table
        if reply.code == 200 and listing.get(key):
            reply.body = json.dumps(listing | {key: self._listener.reorder(listing[key])}).encode()
        return reply

    async def _stream(
        self,
        request: web.BaseRequest,
        url: URL,
        headers: CIMultiDict[str],
        body: bytes,
        record: Request,
        first: bytes,
    ) -> web.StreamResponse:
        """`first` is sent before what the API server sends."""
        async with self._api.session.request(
            request.method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            ssl=self._upstream_tls(headers),
            middlewares=() if request.method == "GET" else (_never_again,),
        ) as upstream:
            self._listener.answered(record, code=upstream.status)
            kept = _without(upstream.headers, _HOP_BY_HOP)
            if upstream.content_length is not None and upstream.content_length < 2**16:
                reply = Reply(upstream.status, kept, await upstream.read())
                if reply.code == 403:
                    self._listener.answered(record, error=str(wire.read(reply.body).get("message", "")))
                return _response(reply)
            response = web.StreamResponse(status=upstream.status, headers=kept)
            await response.prepare(request)
            await response.write(first)
            flowing, ended = asyncio.Event(), asyncio.Event()
            flowing.set()

            def end() -> None:
                ended.set()
                flowing.set()
                upstream.close()

            with self._streaming(record), self._follow(record, flowing.clear, flowing.set, end):
                try:
                    async for chunk in upstream.content.iter_any():
                        await flowing.wait()
                        if ended.is_set():
                            break
                        await response.write(chunk)
                except aiohttp.ClientError:
                    if not ended.is_set():
                        raise
            await response.write_eof()
            return response
