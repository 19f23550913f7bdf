"""Calls to the supervisor over its Unix socket: one line of JSON each way.

The frontend's stand-ins import a copy of this file, so it imports nothing of the lab's.
"""

import contextlib
import json
import os
import socket
import socketserver
import struct
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FRONTEND_FOLDER = Path("/var/lib/lab")
_SERVER_ERROR = 3

Dispatch = Callable[[int, str, dict], Any]


class RefusedError(Exception):
    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


@contextlib.contextmanager
def _short_address(folder: Path) -> Iterator[str]:
    """A socket's path is limited to 108 bytes, however deep the checkout is."""
    handle = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}/socket"
    finally:
        os.close(handle)


def call(folder: Path, action: str, **arguments: Any) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        with _short_address(folder) as address:
            connection.connect(address)
        connection.sendall(json.dumps([action, arguments]).encode() + b"\n")
        with connection.makefile() as replies:
            line = replies.readline()
    if not line:
        raise RefusedError("the lab went down before it answered", _SERVER_ERROR)
    reply = json.loads(line)
    if "refusal" in reply:
        raise RefusedError(reply["refusal"], reply["number"])
    return reply["result"]


def make_server(folder: Path, dispatch: Dispatch) -> socketserver.BaseServer:
    """`dispatch` gets the caller's uid, the action and its arguments."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            credentials = self.request.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            _, uid, _ = struct.unpack("3i", credentials)
            try:
                reply = {"result": dispatch(uid, *json.loads(self.rfile.readline()))}
            except RefusedError as refusal:
                reply = {"refusal": str(refusal), "number": refusal.number}
            except Exception as error:
                traceback.print_exc()
                reply = {"refusal": f"the lab failed: {error}", "number": _SERVER_ERROR}
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    with _short_address(folder) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler)
    (folder / "socket").chmod(0o666)
    return server
