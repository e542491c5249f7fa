"""Calls to the process that holds a kept local cluster: a line of JSON on a Unix socket in its folder."""

import json
import socket
import socketserver
import threading
from pathlib import Path
from typing import Any

from killpoint.base import errors
from killpoint.base.errors import KillpointError
from killpoint.base.sockets import unix_address


class ServerGone(KillpointError):
    pass


def call(folder: Path, method: str, *arguments: object) -> Any:
    try:
        with unix_address(folder / "socket") as address, socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            connection.sendall(json.dumps([method, *arguments]).encode() + b"\n")
            with connection.makefile("rb") as answer:
                reply = json.loads(answer.read())
    except (OSError, ValueError) as error:
        raise ServerGone("the process that keeps the local cluster is gone") from error
    if "error" in reply:
        raise getattr(errors, reply["class"], KillpointError)(reply["error"])
    return reply["result"]


def serve(target: object, folder: Path) -> threading.Event:
    """Answer calls with the methods of `target`. The event is set once `quit` has been answered."""
    has_quit = threading.Event()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            method, *arguments = json.loads(self.rfile.readline())
            try:
                reply = {"result": getattr(target, method)(*arguments)}
            except KillpointError as error:
                reply = {"error": str(error), "class": type(error).__name__}
            try:
                self.wfile.write(json.dumps(reply).encode())
            finally:
                if method == "quit":
                    has_quit.set()

    (folder / "socket").unlink(missing_ok=True)
    with unix_address(folder / "socket") as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return has_quit


def trouble(folder: Path, scheduler: str = "") -> str | None:
    """What has died of the cluster, or of one of its schedulers."""
    try:
        found: str | None = call(folder, "trouble", scheduler)
    except KillpointError as error:
        return str(error)
    return found
