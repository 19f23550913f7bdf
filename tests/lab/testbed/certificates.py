"""The lab's own certificate authority and the API's certificate, made anew for every run."""

import ssl

from . import layout
from .machine import Machine

_SERVER_FILE = layout.TLS / "server.pem"
_ISSUE = """
    cd "$(mktemp -d)"
    new() {
        openssl req -config /dev/null -x509 -days 365 -noenc \
            -newkey ec -pkeyopt ec_paramgen_curve:P-256 -addext subjectKeyIdentifier=hash "$@"
    }
    new -subj "/CN=Lab CA" -keyout ca.key -out ca.pem \
        -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
    new -subj "/CN=$0" -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext "subjectAltName=DNS:$0" -addext authorityKeyIdentifier=keyid
    cat server.pem server.key
    echo "$1"
    cat ca.pem
    rm ./*
"""


def issue(machine: Machine, name: str) -> None:
    """With the machine's openssl, as the host need not have one."""
    server, authority = machine.run("sh", "-euc", _ISSUE, name, "#").split("#\n")
    layout.TLS.mkdir()
    _SERVER_FILE.write_text(server)
    layout.CA_FILE.write_text(authority)


def trust(machine: Machine) -> None:
    """Much quicker than update-ca-certificates."""
    append = "cat >> /etc/ssl/certs/ca-certificates.crt"
    machine.run("sh", "-c", append, stdin=layout.CA_FILE.read_text())


def server_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(_SERVER_FILE)
    return context
