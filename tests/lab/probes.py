"""How the lab's own tests look at it."""

import json
import sys
from typing import NamedTuple

UNPINNED = ("-oUserKnownHostsFile=/dev/null", "-oStrictHostKeyChecking=no", "-oBatchMode=yes")

_HTTPS_CLIENT = """
import base64, http.client, json, ssl, sys
ca_file, method, path, login, body = json.load(sys.stdin)
headers = {"Content-Type": "application/json"}
if login:
    headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
context = ssl.create_default_context(cafile=ca_file)
context.verify_flags |= ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection("api.lab.test", context=context)
connection.request(method, "/stable" + path, body, headers)
reply = connection.getresponse()
json.dump([reply.status, dict(reply.headers), reply.read().decode()], sys.stdout)
"""


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    text: str

    def json(self):
        assert self.status < 300, self.text
        return json.loads(self.text)


def output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def ssh(lab, destination, command, *options):
    return lab.run("ssh", *UNPINNED, "-oConnectTimeout=30", *options, destination, command)


def answers(lab, host):
    """Whether the frontend gets through to the host's sshd."""
    probe = "import socket, sys; socket.create_connection((sys.argv[1], 22), 2)"
    return lab.exec("frontend", "python3", "-c", probe, host).returncode == 0


def api(lab, method, path, body=None, login="alice:alice-password"):
    order = [str(lab.ca_file), method, path, login, None if body is None else json.dumps(body)]
    done = lab.run(sys.executable, "-Sc", _HTTPS_CLIENT, input=json.dumps(order))
    return Reply(*json.loads(output(done)))


def api_from_frontend(lab, method, path):
    """With no credentials, and the system's trust store."""
    order = json.dumps([None, method, path, None, None])
    return Reply(*json.loads(output(lab.frontend("python3", "-c", _HTTPS_CLIENT, input=order))))
