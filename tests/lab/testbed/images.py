"""The cached images. Each is one layer over its parent, named after all that shaped it."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import layout, topology


@dataclass(frozen=True)
class Image:
    name: str
    parent: "Image | None" = None
    suite: str = "bookworm"

    @property
    def recipe(self) -> Path:
        return layout.RECIPES / f"{self.name}.sh"

    @cached_property
    def arguments(self) -> list[str]:
        """What every recipe is told: the suite, then each account as NAME:UID."""
        return [self.suite, *(f"{name}:{uid}" for name, uid in topology.ACCOUNTS.items())]

    @cached_property
    def folder(self) -> Path:
        if self.parent:
            ground = self.parent.folder.name
        else:
            ground = (layout.SOURCE / "testbed" / "bootstrap.py").read_text()
        inputs = "\0".join([ground, self.recipe.read_text(), *self.arguments])
        return layout.IMAGES / f"{self.name}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"

    @property
    def layers(self) -> list[Path]:
        return [self.folder, *(self.parent.layers if self.parent else [])]


DEBIAN12_MIN = Image("debian12-min")
OAR_NODE = Image("oar-node", DEBIAN12_MIN)
STANDARD = Image("standard", OAR_NODE)
FRONTEND = Image("frontend", OAR_NODE)
ALL = [DEBIAN12_MIN, OAR_NODE, FRONTEND, STANDARD]

# What Kadeploy knows, aliases included.
DEPLOYABLE = {"debian12-min": DEBIAN12_MIN, "debian12-x64-min": DEBIAN12_MIN}


def are_built() -> bool:
    return all(image.folder.is_dir() for image in ALL)


def remove_outdated() -> None:
    for folder in set(layout.IMAGES.iterdir()) - {image.folder for image in ALL}:
        shutil.rmtree(folder)
