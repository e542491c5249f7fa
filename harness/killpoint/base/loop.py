"""The one private event loop. It owns the proxy, the observer and the simulated nodes."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # uvloop can flush TLS records to a peer that has just been killed. That is only a lost connection.
    if not ("transport" in context and "the handler is closed" in str(context.get("exception"))):
        loop.default_exception_handler(context)


def _get() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = uvloop.new_event_loop()
            _loop.set_exception_handler(_report)
            threading.Thread(target=_loop.run_forever, name="killpoint-loop", daemon=True).start()
        return _loop


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the loop and wait for its result. Never call this from the loop itself."""
    future = asyncio.run_coroutine_threadsafe(coroutine, _get())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        raise
