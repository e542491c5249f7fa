"""What kube-proxy and the cluster's DNS do for a pod network."""

import asyncio
import contextlib
import random
import socket
from functools import partial
from typing import Any

from killpoint.actors.pod_network import PodNetwork
from killpoint.base.errors import ApiError
from killpoint.base.sockets import Streams
from killpoint.kube import addresses, objects
from killpoint.kube.api import AsyncApi, Object, Resource
from killpoint.kube.informer import Informer

_SERVICES = Resource("v1", "Service", "services", True)
_SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", True)


class Services:
    """Lives on the loop. Only TCP is forwarded."""

    def __init__(self, api: AsyncApi, network: PodNetwork) -> None:
        self._api = api
        self._network = network
        self._changes: asyncio.Queue[tuple[Object, bool]] = asyncio.Queue()
        self._listeners: dict[str, dict[tuple[int, str], asyncio.Server]] = {}  # by UID, port and its name

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            watch = Informer(self._api, _SERVICES, lambda *change: self._changes.put_nowait(change))
            group.create_task(watch.run())
            group.create_task(self._serve_names(group))
            while True:
                await self._listen(*await self._changes.get())

    async def _listen(self, service: Object, deleted: bool) -> None:
        spec, listeners = service["spec"], self._listeners.setdefault(objects.uid(service), {})
        has_address = not deleted and spec.get("clusterIP", "None") not in ("None", addresses.API)
        ports = [port for port in spec.get("ports", ()) if has_address and port["protocol"] == "TCP"]
        wanted = {(port["port"], port.get("name", "")) for port in ports}
        for gone in listeners.keys() - wanted:
            listeners.pop(gone).close()
        for number, name in wanted - listeners.keys():
            backend = partial(self._backend, objects.namespace(service), objects.name(service), name)
            listeners[number, name] = await self._network.forward(spec["clusterIP"], number, backend)

    async def _endpoints(self, namespace: str, service: str) -> list[tuple[Object, dict[str, int]]]:
        """Those that are ready, each with its ports by name."""
        path = f"{_SLICES.path(namespace)}?labelSelector=kubernetes.io/service-name%3D{service}"
        return [
            (endpoint, {port.get("name", ""): port.get("port") for port in part.get("ports") or ()})
            for part in (await self._api.request("GET", path))["items"]
            for endpoint in part.get("endpoints") or ()
            if endpoint["conditions"].get("ready", True)
        ]

    async def _backend(self, namespace: str, service: str, port: str, client: str) -> Streams:
        ready = [each for each in await self._endpoints(namespace, service) if each[1].get(port)]
        for endpoint, ports in random.sample(ready, len(ready)):
            with contextlib.suppress(OSError):  # a pod that has just been killed is still an endpoint
                return await self._network.dial(endpoint["addresses"][0], ports[port])
        raise ConnectionRefusedError

    async def _serve_names(self, group: asyncio.TaskGroup) -> None:
        class Server(asyncio.DatagramProtocol):
            def datagram_received(_, query: bytes, client: Any) -> None:
                group.create_task(self._answer(query, client, transport))

        listener = await self._network.new_socket(socket.SOCK_DGRAM)
        listener.bind((addresses.DNS, 53))
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(Server, sock=listener)
        with contextlib.closing(transport):
            await asyncio.Future()

    async def _answer(self, query: bytes, client: Any, transport: asyncio.DatagramTransport) -> None:
        import dnslib

        with contextlib.suppress(dnslib.DNSError, ApiError):  # the client asks again
            reply = dnslib.DNSRecord.parse(query).reply()
            if not (found := await self._resolve(str(reply.q.qname).lower().rstrip("."))):
                reply.header.rcode = dnslib.RCODE.NXDOMAIN
            for address in found if reply.q.qtype == dnslib.QTYPE.A else ():
                reply.add_answer(dnslib.RR(reply.q.qname, rdata=dnslib.A(address)))
            transport.sendto(reply.pack(), client)

    async def _resolve(self, name: str) -> list[str]:
        match name.removesuffix(f".{addresses.DOMAIN}").split(".") if name.endswith(addresses.DOMAIN) else []:
            case [dashed, _, "pod"] if dashed.replace("-", "").isdecimal():
                return [dashed.replace("-", ".")]
            case [*host, service, namespace, "svc"] if len(host) < 2:
                metadata = {"namespace": namespace, "name": service}
                found = await self._api.find({"apiVersion": "v1", "kind": "Service", "metadata": metadata})
                if found and not host and (address := found["spec"].get("clusterIP", "None")) != "None":
                    return [address]
                endpoints = await self._endpoints(namespace, service) if found else []
                return [each["addresses"][0] for each, _ in endpoints if host in ([], [each.get("hostname")])]
        return []
