"""What the shared event loop prints."""

import asyncio
import socket

from killpoint.base import loop


def test_a_write_to_a_lost_connection_is_no_traceback_and_any_other_error_is(caplog):
    async def fail():
        running = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        transport, _ = await running.create_unix_connection(asyncio.Protocol, sock=ours)
        theirs.close()
        transport.abort()
        await asyncio.sleep(0)
        errors = [RuntimeError("another")]
        try:
            transport.write(b"late")
        except RuntimeError as error:
            errors.append(error)
        for error in errors:  # as uvloop's TLS layer does
            running.call_exception_handler({"message": "fatal", "exception": error, "transport": transport})
        return errors

    other, _ = loop.run(fail())
    assert [record.exc_info[1] for record in caplog.records] == [other]
