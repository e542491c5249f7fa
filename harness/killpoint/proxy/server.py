"""One trial's TLS proxy. It owns the sockets; what to do with a write is its listener's decision."""

import asyncio
import ssl
from dataclasses import replace
from functools import partial

import aiohttp
from aiohttp import web

from killpoint.kube.api import AsyncApi
from killpoint.model import withholding
from killpoint.model.events import OTHER_ACTORS, Request
from killpoint.proxy import wire
from killpoint.proxy.admission import Admission
from killpoint.proxy.disruptions import Disruptions
from killpoint.proxy.listener import Forward, Listener
from killpoint.proxy.listing import Events
from killpoint.proxy.reads import Onward, Reads
from killpoint.proxy.relay import relay, whole
from killpoint.proxy.stream import Stream
from killpoint.proxy.tunnel import tunnel
from killpoint.proxy.upstream import Upstream
from killpoint.proxy.wire import Reply, refusal

MAX_BODY = 16 * 2**20  # the API server takes 3 MiB, and says so itself
_MAX_LINE = 2**20  # as the API server; a selector can be far longer than aiohttp's 8 KB
_CLOSING = 1.0  # seconds for connections that are already aborted


async def _whole_watch(request: web.BaseRequest, events: Events, *, upgrade: bool) -> web.StreamResponse:
    if not upgrade:
        return web.Response(body=events.body, content_type="application/json")
    socket = web.WebSocketResponse(timeout=_CLOSING)
    await socket.prepare(request)
    for message in events.messages:
        await socket.send_str(message.decode())
    await socket.close()
    return socket


class Proxy:
    def __init__(self, api: AsyncApi, tls: ssl.SSLContext, listener: Listener) -> None:
        self.disruptions = Disruptions()
        self.port = 0
        self.unauthorized = 0
        self.expects_new_kinds = False  # while a subject is being installed
        self._tls = tls
        self._listener = listener
        self._admission = Admission()
        self._upstream = Upstream(api)
        self._reads = Reads(self._upstream, self.disruptions, listener)
        self._further: list[asyncio.Server] = []
        self._streams: list[Stream] = []  # replaced and never changed, since another thread reads it
        self._writes: set[asyncio.Task[Reply | None]] = set()
        self._handlers: set[asyncio.Task[object]] = set()

    @property
    def streams(self) -> list[Request]:
        """The watches, logs and tunnels that are open."""
        return [stream.record for stream in self._streams if stream.is_open]

    @property
    def busy(self) -> bool:
        """Whether an actor is waiting for an answer."""
        return len(self._handlers) > sum(stream.is_answered for stream in self._streams)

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
        if actor not in OTHER_ACTORS:
            self.disruptions.forget_watches()
        return self._admission.admit(actor, account_token)

    async def open_port(self, actor: str, tls: ssl.SSLContext, anonymous: ssl.SSLContext) -> int:
        """As `admit`, for a container that shares its token. Its requests keep their own credentials."""
        self._upstream.anonymous = anonymous
        server = await asyncio.get_running_loop().create_server(self._http, "127.0.0.1", 0, ssl=tls)
        self._further.append(server)
        port: int = server.sockets[0].getsockname()[1]
        self._admission.assign(port, self.admit(actor))
        return port

    def shut_out(self, actor: str) -> None:
        self._admission.shut_out(actor)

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
        self._admission.shut_out_all()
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

    def _drop(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.transport:
            request.transport.abort()
        raise asyncio.CancelledError

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        port = request.get_extra_info("sockname", ("", 0))[1]
        caller = self._admission.identify(request.headers.get("Authorization", ""), port)
        actor = caller.actor
        if self._admission.has_ended(caller) or (self.disruptions.down and actor not in OTHER_ACTORS):
            return self._drop(request)
        if actor is None:
            self.unauthorized += 1
            return whole(refusal(401, "killpoint's proxy needs the token from KUBECONFIG"))
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        upgrade = "Upgrade" in request.headers and request.headers["Upgrade"].lower() != "h2c"
        try:
            has_body = request.body_exists and not upgrade
            body = await request.clone(client_max_size=MAX_BODY).read() if has_body else b""
        except web.HTTPRequestEntityTooLarge:
            return whole(refusal(413, f"killpoint's proxy takes bodies of up to {MAX_BODY} bytes"))
        asked = wire.parse(request.method, request.path, request.query, request.content_type, body)
        kind, namespaced = await self._upstream.describe(asked, expects_new_kinds=self.expects_new_kinds)
        call = self._listener.route(actor, asked, body, namespaced)
        forbidden = await self._listener.forbids(call)
        if self._admission.has_ended(caller):  # it was killed while its body arrived
            return self._drop(request)

        is_moved = call.namespace != asked.namespace
        as_asked = replace(call, namespace=asked.namespace) if is_moved else call
        record = self._listener.saw(actor, as_asked, request.path, kind, body)
        if body and (forbidden or call.dry_run or call.is_upkeep):
            withholding.learn_manifest(wire.contents(body), kind)
        if forbidden:
            self._listener.answered(record, code=403, error=forbidden)
            return whole(refusal(403, forbidden))
        url = self._upstream.url(request.raw_path)
        if is_moved:
            url = self._upstream.url(call.path).with_query(request.query)
            url = url.update_query(watch="true") if call.verb == "watch" else url
            body = wire.moved(body, call.namespace) if body else body
        headers = self._upstream.headers(request.headers, keeps_credentials=caller.keeps_credentials)
        if call.streams_list:  # so that the end of its initial events shows. A server need not compress
            headers.popall("Accept-Encoding", None)

        if call.can_be_step:
            if actor not in OTHER_ACTORS:
                self.disruptions.wrote()
            forward = partial(self._upstream.exchange, request.method, url, headers, body)
            write = asyncio.create_task(self._write(record, body, forward))
            self._writes.add(write)
            write.add_done_callback(self._writes.discard)
            reply = await asyncio.shield(write)
            return whole(reply) if reply else self._drop(request)
        onward = Onward(url, headers)
        answer = onward if actor in OTHER_ACTORS else await self._reads.answer(call, record, onward)
        if isinstance(answer, Reply):
            return whole(answer)
        if isinstance(answer, Events):
            return await _whole_watch(request, answer, upgrade=upgrade)
        is_listing = call.ends_list and not answer.first.messages
        stream = Stream(record, self._listener, self.disruptions, is_listing=is_listing)
        return await self._pass_on(request, answer, body, stream, upgrade=upgrade)

    async def _write(self, record: Request, body: bytes, forward: Forward) -> Reply | None:
        reply = await self._listener.write(record, body, forward)
        if not record.accepted:  # no watch shows its values, and the error may quote them
            withholding.learn_manifest(wire.contents(body), record.kind)
        return reply

    async def _pass_on(
        self, request: web.BaseRequest, onward: Onward, body: bytes, stream: Stream, *, upgrade: bool
    ) -> web.StreamResponse:
        url, headers = onward.url, onward.headers
        self._streams = [*self._streams, stream]
        try:
            if upgrade:
                await tunnel(request, url, headers, self._upstream.tls(headers), stream, onward.first)
                raise asyncio.CancelledError  # the connection is spent, so aiohttp must not answer on it
            async with self._upstream.open(request.method, url, headers, body) as response:
                return await relay(request, response, stream, onward.first)
        finally:
            self._streams = [each for each in self._streams if each is not stream]
