"""Create a virtual environment with pip in it, also where Python comes without ensurepip.

Debian's does, and the package that adds it needs root.
"""

import html
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("provision needs Python 3.11 or later; name one with `make PYTHON=python3.11`")

folder = Path(sys.argv[1])
has_ensurepip = importlib.util.find_spec("ensurepip") is not None
venv.create(folder, with_pip=has_ensurepip, symlinks=True)

if not has_ensurepip:
    # pip runs straight from its wheel, and installs the current pip in the usual way.
    name = "pip-25.2-py3-none-any.whl"
    page = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
    link = re.search(rf'href="([^"]*{re.escape(name)}[^"]*)"', urlopen(page).read().decode())
    if not link:
        sys.exit(f"{page} does not offer {name}")
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(scratch, name)
        wheel.write_bytes(urlopen(urljoin(page, html.unescape(link[1]))).read())
        subprocess.run([folder / "bin/python", wheel / "pip", "install", "-q", "pip"], check=True)
