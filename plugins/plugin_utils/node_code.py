"""The code of `module_utils`, in the form in which it travels to a node. No file stays there."""

from __future__ import annotations

import base64
import json
import zlib
from functools import cache
from pathlib import Path

from ..module_utils import files

_FOLDER = Path(files.__file__).parent
# Runs one function. It follows code that sets `packed` and `call`.
LOADER = """
import binascii, importlib.util, json, os, sys, zlib
sys.path = [each for each in sys.path if each]
sources = json.loads(zlib.decompress(binascii.a2b_base64(packed)))
class Sources:
    def find_spec(self, name, path, target=None):
        if name in sources:
            return importlib.util.spec_from_loader(name, self, is_package=not sources[name])
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Sources())
# Whatever root's umask, the daemons' account has to get through the folders.
os.umask(0o022)
module, name, arguments, keywords = json.loads(call)
try:
    getattr(importlib.import_module(module), name)(*arguments, **keywords)
except (OSError, ValueError) as error:
    sys.exit(str(error))
"""


@cache
def packed(*folders: str) -> str:
    """Return the sources at the top of `module_utils`, in `services` and in these folders."""
    top = files.__name__.split(".")[:-1]
    # A package has no source.
    found = {".".join(top[: end + 1]): "" for end in range(len(top))}
    found |= {".".join([*top, *name.split("/")]): "" for name in ("services", "steps", *folders)}
    paths = [p for name in ("", "services", *folders) for p in (_FOLDER / name).glob("*.py")]
    for path in (*paths, _FOLDER / "steps/step.py"):
        name = ".".join([*top, *path.relative_to(_FOLDER).with_suffix("").parts])
        found[name] = path.read_text("utf-8")
    return base64.b64encode(zlib.compress(json.dumps(found).encode(), 1)).decode()
