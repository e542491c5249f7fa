"""What an API server answers whose cache is behind. The real one supplies the past, from etcd."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from multidict import CIMultiDict
from yarl import URL

from killpoint.kube.api import name_selector
from killpoint.model.events import Request
from killpoint.proxy import wire
from killpoint.proxy.wire import Reply

Get = Callable[[URL, CIMultiDict[str]], Awaitable[Reply]]
_SELECTORS = ("labelSelector", "fieldSelector")


def revision(stale: tuple[str, int] | None, read: Request, query: Mapping[str, str], *, upgrade: bool) -> int:
    """The revision to answer from, or 0 if the request does not allow one that old."""
    wanted = query.get("resourceVersion", "")
    if not (stale and stale[0] == read.actor and wanted.isdecimal() and int(wanted) <= stale[1]):
        return 0
    is_exact = query.get("resourceVersionMatch") == "Exact" or "continue" in query
    is_exact |= wanted != "0" and "limit" in query and "resourceVersionMatch" not in query
    is_read = read.verb in ("get", "list", "watch") and read.kind and "/" not in read.resource
    # A tunnel is never parsed, so the first events of such a watch cannot be put in.
    return stale[1] if is_read and not (is_exact or read.elects_leader or (upgrade and wanted == "0")) else 0


async def read(
    get: Get, call: wire.Call, url: URL, headers: CIMultiDict[str], revision: int
) -> Reply | tuple[URL, bytes] | None:
    """An answer, or for a watch its URL and its first events. None if etcd no longer has that revision."""
    is_streaming_list = url.query.get("sendInitialEvents") == "true"
    if call.verb == "watch" and not (call.allows_stale or is_streaming_list):
        return url, b""  # it has only to be held back
    query = {key: url.query[key] for key in _SELECTORS if key in url.query}
    if call.name:
        query["fieldSelector"] = name_selector(call.name)
    collection = url.with_path(replace(call, name="").object_path)
    exact = collection.with_query(query | {"resourceVersion": str(revision), "resourceVersionMatch": "Exact"})
    if call.verb == "list":
        return reply if (reply := await get(exact, headers)).code == 200 else None

    if "as=" in headers.get("Accept", ""):  # a table or bare metadata, which a list does not have as items
        return None
    wire.ask_for_json(headers)
    reply = await get(exact, headers)
    if reply.code != 200:
        return None
    listing = wire.read(reply.body)
    kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
    items = [kind | item for item in listing["items"] or ()]
    if call.verb == "get" and not items:
        return wire.refusal(404, f'{call.resource} "{call.name}" not found')
    if call.verb == "get":
        return replace(reply, body=json.dumps(items[0]).encode())

    events = [{"type": "ADDED", "object": item} for item in items]
    if is_streaming_list:
        metadata = {"resourceVersion": str(revision), "annotations": {"k8s.io/initial-events-end": "true"}}
        events.append({"type": "BOOKMARK", "object": kind | {"metadata": metadata}})
    later = url.without_query_params("sendInitialEvents", "resourceVersionMatch")
    return later.update_query(resourceVersion=revision), "".join(
        json.dumps(e) + "\n" for e in events
    ).encode()
