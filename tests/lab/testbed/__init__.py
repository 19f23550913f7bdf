"""A small testbed in namespaces, on the standard library alone. See docs/lab.md."""


class LabError(Exception):
    """A failure to report to the caller as one message."""
