"""Lets the workstation, and only it, reach the package registries as the host does.

Each registry's name leads to a loopback address there, whose bytes are relayed untouched, so TLS
works from end to end and no client needs a proxy setting.
"""

import contextlib
import os
import socket
import threading
from pathlib import Path

from . import kernel

_PUBLIC = (
    "pypi.org",
    "files.pythonhosted.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "conda.anaconda.org",
)
_HTTPS = 443


def relay(namespace: Path) -> str:
    """Start relaying, and return the lines for the workstation's hosts file."""
    names = dict.fromkeys([*_PUBLIC, *os.environ.get("PROVISION_LAB_REGISTRIES", "").split()])
    addresses = {name: f"127.255.0.{number}" for number, name in enumerate(names, 1)}
    for name, address in addresses.items():
        _in_background(_accept, kernel.listen_in(namespace, address, _HTTPS), name)
    return "".join(f"{address} {name}\n" for name, address in addresses.items())


def _in_background(function, *arguments) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _accept(listener: socket.socket, name: str) -> None:
    while True:
        _in_background(_connect, listener.accept()[0], name)


def _connect(client: socket.socket, name: str) -> None:
    with client, socket.create_connection((name, _HTTPS)) as registry:
        for end in (client, registry):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upload = _in_background(_copy, client, registry)
        _copy(registry, client)
        upload.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 18):
            target.sendall(chunk)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
