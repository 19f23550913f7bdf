"""The `provision` command: the only code that prints or exits."""

from provision.cli.commands import main

__all__ = ["main"]
