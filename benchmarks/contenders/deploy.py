"""The same steps for pyinfra."""

import json
from pathlib import Path

from pyinfra import host
from pyinfra.facts.files import Directory, File
from pyinfra.operations import files, server

recipe = json.loads(Path("recipe.json").read_text())
products = recipe["nodes"][host.name]


def unpack(name, home):
    if not host.get_fact(Directory, home):
        files.put(src=recipe["archives"][name], dest=f"/tmp/{name}.tgz")
        tar = f"tar -xf /tmp/{name}.tgz --strip-components=1 --no-same-owner -C {home}"
        server.shell([f"mkdir -p {home} && {tar} && rm /tmp/{name}.tgz"])


server.user("provision", system=True, create_home=False, ensure_home=False)
unpack("java", products[0]["java_home"])
for product in host.loop(products):
    unpack(product["name"], product["home"])
    for folder in host.loop(product["folders"]):
        files.directory(folder, user="provision")
    if not host.get_fact(Directory, product["conf"]):
        server.shell([f"cp -r {product['stock']} {product['conf']}"])
    for path in host.loop(product["files"]):
        files.put(src=f"{host.name}/files{path}", dest=path, mode="755", create_remote_dir=False)
    steps = [step for daemon in product["daemons"] for step in daemon["setups"]]
    due = [step["command"] for step in steps if not host.get_fact(File, step["creates"])]
    server.shell([*due, *(daemon["start"] for daemon in product["daemons"])])
server.shell(["python3 /opt/health/healthy.py 300"])
