"""Builds the images named as arguments. Runs as process 1 of a pid namespace of its own."""

import os
import sys
import time

from . import LabError, bootstrap, commands, images, kernel, layout, topology
from .images import Image
from .machine import Machine
from .mirror import Mirror


def build_tree(image: Image, wanted: list[Image], mirror: Mirror) -> None:
    if image in wanted:
        started = time.monotonic()
        _build(image, mirror)
        print(f"lab: built {image.name} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    children = [child for child in images.ALL if child.parent == image]
    commands.in_parallel(lambda child: build_tree(child, wanted, mirror), children)


def _build(image: Image, mirror: Mirror) -> None:
    folder = layout.BUILD / image.name
    if image.parent:
        layers = image.parent.layers
    else:
        layers = [folder / "empty"]
        layers[0].mkdir(parents=True)
        bootstrap.unpack_essentials(image.suite, folder / "upper", folder / "apt")
    machine = Machine("builder", folder, layers)
    kernel.raise_loopback(machine.network_namespace)
    mirror.serve(kernel.listen_in(machine.network_namespace, "127.0.0.1", 80))
    machine.write("/etc/hosts", f"127.0.0.1 localhost builder {topology.MIRROR.fqdn()}\n")
    for recipe in image.recipes:
        machine.script(recipe, *image.arguments)
    # Package lists go too: as on a real image, nothing installs before `apt-get update`.
    machine.run("sh", "-c", "apt-get clean; rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*")
    machine.write("/etc/hosts", "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n")
    machine.halt()
    (folder / "upper").rename(image.folder)


def main() -> None:
    os.umask(0o022)
    mirror = Mirror(layout.BUILD / "mirror")
    wanted = [image for image in images.ALL if image.name in sys.argv[1:]]
    try:
        commands.in_parallel(
            lambda image: build_tree(image, wanted, mirror),
            [image for image in images.ALL if not image.parent],
        )
    except LabError as error:
        sys.exit(f"lab: {error}")


if __name__ == "__main__":
    main()
