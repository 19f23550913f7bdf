"""The lab's Debian mirror: a cache in front of the one that this machine's apt uses."""

import os
import re
import shutil
import socket
import socketserver
import threading
from collections import defaultdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote

from . import LabError, commands, layout

_STANDARD_MIRROR = "http://deb.debian.org/debian"
_ARCHIVE_PATH = re.compile(r"/debian/((?:dists|pool)(?:/\w[\w.+~-]*)+)")


def upstream() -> str:
    """Debian's main archive, wherever the host's apt gets it."""
    listing = commands.run(
        *("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"),
        *("Identifier: Packages", "Component: main"),
    )
    for line in listing.splitlines():
        uri, _, suite = line.partition(" ")
        if suite in ("bookworm", "trixie", "stable", "oldstable") and "debian" in uri:
            return uri.rstrip("/")
    return _STANDARD_MIRROR


class Mirror:
    def __init__(self, scratch: Path) -> None:
        """Files that change upstream are kept in `scratch`, the others for good."""
        self._upstream = upstream()
        self._scratch = scratch
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def fetch(self, path: str) -> Path:
        immutable = path.startswith("pool/") or "/by-hash/" in path
        cached = (layout.MIRROR_CACHE if immutable else self._scratch) / path
        with self._locks[path]:
            if not cached.is_file():
                partial = self._scratch / "partial" / path
                for file in (cached, partial):
                    file.parent.mkdir(parents=True, exist_ok=True)
                # apt's own downloader brings the host's proxies, credentials and certificates.
                commands.run(
                    *("/usr/lib/apt/apt-helper", "-o", "APT::Sandbox::User=root"),
                    *("-o", "Acquire::Retries=3"),
                    *("download-file", f"{self._upstream}/{path}", partial),
                )
                partial.rename(cached)
        return cached

    def serve(self, listener: socket.socket) -> None:
        server = socketserver.ThreadingTCPServer(("", 0), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket = listener
        server.daemon_threads = True
        server.mirror = self
        threading.Thread(target=server.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        match = _ARCHIVE_PATH.fullmatch(unquote(self.path))
        if not match:
            self.send_error(HTTPStatus.FORBIDDEN, "Only Debian's archive is served")
            return
        try:
            file = self.server.mirror.fetch(match[1])
        except LabError as error:
            self.log_error("%s", error)
            missing = re.search(r"\s404\s", str(error))
            self.send_error(HTTPStatus.NOT_FOUND if missing else HTTPStatus.BAD_GATEWAY)
            return
        with file.open("rb") as content:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Length", str(os.fstat(content.fileno()).st_size))
            self.end_headers()
            shutil.copyfileobj(content, self.wfile)

    def log_request(self, code: object = "-", size: object = "-") -> None:
        """Only errors are worth a line."""
