"""Errors that a test has ordered for the API's next requests."""

import re
import threading
from dataclasses import dataclass


@dataclass
class Fault:
    method: str
    path: re.Pattern
    status: int
    times: int
    after: bool


class Faults:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ordered: list[Fault] = []

    def add(self, method: str, path_regex: str, status: int, times: int, after: bool) -> None:
        with self._lock:
            self._ordered.append(
                Fault(method.upper(), re.compile(path_regex), status, times, after)
            )

    def take(self, method: str, path: str) -> Fault | None:
        with self._lock:
            for fault in self._ordered:
                if fault.times > 0 and fault.method == method and fault.path.search(path):
                    fault.times -= 1
                    return fault
        return None

    def clear(self) -> None:
        with self._lock:
            self._ordered.clear()
