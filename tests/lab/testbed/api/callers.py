"""Who is calling: by password, or by owning the connection on a frontend."""

import base64
import socket
import sys
from collections.abc import Iterable
from pathlib import Path

from .. import topology
from ..oar import Oar
from .protocol import ApiError


def identify(authorization: str | None, peer: tuple[str, int], oars: Iterable[Oar]) -> str | None:
    if authorization:
        return _by_password(authorization)
    for oar in oars:
        if oar.site.frontend.address() == peer[0]:
            return _owner_of_connection(oar.frontend.pid, *peer)
    return None


def _by_password(authorization: str) -> str:
    for account in topology.ACCOUNTS:
        token = base64.b64encode(f"{account}:{account}-password".encode()).decode()
        if authorization == f"Basic {token}":
            return account
    raise ApiError(401, "Authorization Required")


def _owner_of_connection(init_pid: int, address: str, port: int) -> str | None:
    """What an ident server would say."""
    local_end = f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X}"
    accounts = {str(uid): name for name, uid in topology.ACCOUNTS.items()}
    for line in Path(f"/proc/{init_pid}/net/tcp").read_text().splitlines():
        columns = line.split()
        if columns[1] == local_end and columns[7] in accounts:
            return accounts[columns[7]]
    return None
