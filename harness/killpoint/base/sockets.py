"""Small helpers for sockets."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@contextlib.contextmanager
def unix_address(path: Path) -> Iterator[str]:
    """A socket's path has at most 107 bytes, and this one is short wherever its folder is."""
    descriptor = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{path.name}"
    finally:
        os.close(descriptor)


async def splice(one: Streams, other: Streams) -> None:
    """Join two connections until both have ended, or one breaks."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(copy(one[0], other[1]))
            group.create_task(copy(other[0], one[1]))
    except* (OSError, RuntimeError):  # uvloop raises the second for a closed transport
        pass
    finally:
        one[1].close()
        other[1].close()
