"""Read Cassandra's system tables over version 4 of its native protocol. cqlsh takes seconds."""

from __future__ import annotations

import json
import socket
import struct
from io import BufferedIOBase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..queries import endpoints

_TIMEOUT = 60
# The version, the flags, the stream, the operation and the length of the body.
_HEADER = struct.Struct(">BBhBi")
_ERROR, _STARTUP, _AUTHENTICATE, _QUERY, _AUTH_RESPONSE = 0, 1, 3, 7, 15
_CONSISTENCY_ONE = 1
_SKIP_METADATA = 2
_HAS_WARNINGS = 8


def select(base_dir: str, queries: list[str]) -> list[list[dict[str, Any]]]:
    """Return the rows of each query, which is what follows `SELECT JSON`."""
    url = urlsplit(endpoints(base_dir, "cassandra")["cql"])
    try:
        connection = socket.create_connection((url.hostname, url.port or 0), _TIMEOUT)
        with connection, connection.makefile("rwb") as stream:
            _log_in(stream, Path(base_dir, "cassandra/conf/jmxremote.password"))
            return [_rows(stream, f"SELECT JSON {query}") for query in queries]
    except OSError as error:
        raise OSError(f"no answer from Cassandra at {url.netloc}: {error}") from None


def _log_in(stream: BufferedIOBase, login: Path) -> None:
    options = struct.pack(">H", 1) + _short(b"CQL_VERSION") + _short(b"3.0.0")
    if _ask(stream, _STARTUP, options)[0] == _AUTHENTICATE:
        name, password = login.read_bytes().split()
        _ask(stream, _AUTH_RESPONSE, _long(b"\0" + name + b"\0" + password))


def _rows(stream: BufferedIOBase, query: str) -> list[dict[str, Any]]:
    request = _long(query.encode()) + struct.pack(">HB", _CONSISTENCY_ONE, _SKIP_METADATA)
    body = _ask(stream, _QUERY, request)[1]
    # The kind of result, the flags and the number of columns come first. JSON is one column.
    (count,), at, rows = struct.unpack_from(">12xi", body), 16, []
    for _row in range(count):
        (size,) = struct.unpack_from(">i", body, at)
        rows.append(json.loads(body[at + 4 : at + 4 + size]))
        at += 4 + size
    return rows


def _ask(stream: BufferedIOBase, operation: int, body: bytes) -> tuple[int, bytes]:
    stream.write(_HEADER.pack(4, 0, 0, operation, len(body)) + body)
    stream.flush()
    if len(header := stream.read(_HEADER.size)) < _HEADER.size:
        raise ConnectionError("it closed the connection")
    _version, flags, _stream, answer, size = _HEADER.unpack(header)
    body = stream.read(size)
    if flags & _HAS_WARNINGS:
        (count,), body = struct.unpack_from(">H", body), body[2:]
        for _warning in range(count):
            body = body[2 + struct.unpack_from(">H", body)[0] :]
    if answer == _ERROR:
        (size,) = struct.unpack_from(">4xH", body)
        raise OSError(body[6 : 6 + size].decode(errors="replace"))
    return answer, body


def _short(text: bytes) -> bytes:
    return struct.pack(">H", len(text)) + text


def _long(text: bytes) -> bytes:
    return struct.pack(">i", len(text)) + text
