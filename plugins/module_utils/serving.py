"""Answer one call after another, so that a sweep pays for SSH and Python only once."""

from __future__ import annotations

import importlib
import json
import signal
import sys


def serve(base_dir: str) -> None:
    """Each line of input is a call, and gets a line that starts with its tag."""
    # So that what is registered with `atexit` runs, however the controller goes.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        module, name = request["function"].split(".")
        function = getattr(importlib.import_module(f".{module}", __package__), name)
        try:
            answer = {"result": function(base_dir=base_dir, **request["arguments"])}
        except (OSError, ValueError) as error:
            answer = {"error": str(error)}
        sys.stdout.write(f"{request['tag']}{json.dumps(answer)}\n")
        sys.stdout.flush()
